"""Source in Python 2's syntax, which the runner's own Python cannot read."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

ONLY_IN_PYTHON_3 = {
    "async",
    "await",
    "interpolation",
    "keyword_separator",
    "match_statement",
    "named_expression",
    "nonlocal_statement",
    "type",
}
IMPORTS = ("import_statement", "import_from_statement")
OLD_NUMBER = re.compile(rb"0\d*[1-9]\d*|\w+[lL]")
OLD_QUOTE = re.compile(rb"`|[uU][rR]['\"]+")


def first_line_of_it(text: str) -> int | None:
    """The first line that only Python 2 reads. None if Python 3 reads the text, or if neither would."""
    error = _error_of_python_3(text)
    if error is None:
        return None
    root = _parsed(text)
    nodes = list(_walk(root))
    if root.has_error or any(map(_is_only_in_python_3, nodes)):
        return None
    for node in nodes:
        if _is_only_in_python_2(node):
            return node.start_point.row + 1
    if isinstance(error, TabError) and _error_of_python_3(text.expandtabs(8)) is None:
        return error.lineno
    return None


def imports_of(text: str) -> str:
    """Its import statements alone, as a script that Python 3 can read."""
    return "\n".join((node.text or b"").decode() for node in _walk(_parsed(text)) if node.type in IMPORTS)


def _error_of_python_3(text: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return None
    return None


def _parsed(text: str) -> Node:
    """This grammar has the syntax of both Pythons. Few scripts need it, so it is imported late."""
    import tree_sitter
    import tree_sitter_python

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_python.language()))
    return parser.parse(text.encode(errors="replace")).root_node


def _walk(root: Node) -> Iterator[Node]:
    """In the order of the text."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


def _is_only_in_python_3(node: Node) -> bool:
    if node.type == "string_start":
        return b"f" in (node.text or b"").lower()
    if node.type in ("yield", "raise_statement"):
        return any(child.type == "from" for child in node.children)
    return node.type in ONLY_IN_PYTHON_3


def _is_only_in_python_2(node: Node) -> bool:
    match node.type:
        case "print_statement" | "exec_statement" | "<>":
            return True
        case "except_clause":
            return len(node.children_by_field_name("value")) > 1
        case "raise_statement":
            return any(child.type == "expression_list" for child in node.children)
        case "parameters" | "lambda_parameters":
            return any(child.type == "tuple_pattern" for child in node.children)
        case "integer":
            return bool(OLD_NUMBER.fullmatch(node.text or b""))
        case "string_start":
            return bool(OLD_QUOTE.fullmatch(node.text or b""))
    return False
