"""An edit of a script, and the text that any choice of edits gives."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

N = TypeVar("N", bound=ast.AST)
Key = tuple[object, ...]
Change = Callable[[Any], Any]
"""It takes a node, and returns a node, a list of statements, or None to drop it."""
Edit = Mapping[Key, Change]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)


def parse(source: str, filename: str = "<script>") -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source, filename)


def expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def text_of(tree: ast.AST) -> str:
    for node in ast.walk(tree):
        _fill_empty_blocks(node)
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n"


def _fill_empty_blocks(node: ast.AST) -> None:
    if isinstance(node, ast.Module):
        node.body = _without_pass(node.body)
        return
    body = getattr(node, "body", None)
    if isinstance(body, list):
        node.body = _without_pass(body) or [ast.Pass()]  # type: ignore[attr-defined]
    if isinstance(node, ast.Try) and not node.handlers and not node.finalbody:
        node.finalbody = [ast.Pass()]


def _without_pass(block: list[ast.stmt]) -> list[ast.stmt]:
    return [statement for statement in block if not isinstance(statement, ast.Pass)]


def key_of(node: ast.AST) -> Key:
    """It names the same node in every parse of one text."""
    place = [getattr(node, name, None) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset")]
    return (type(node), *place)


def dropping(node: ast.AST) -> Edit:
    return {key_of(node): lambda _: None}


def replacing(node: ast.AST, source: str) -> Edit:
    return {key_of(node): lambda _: expression(source)}


def rewriting(change: Callable[[ast.Module], object]) -> Edit:
    """An edit that changes the whole tree in place. It runs after the edits of single nodes."""

    def rewrite(tree: ast.Module) -> ast.Module:
        change(tree)
        return tree

    return {key_of(ast.Module([], [])): rewrite}


def edited(source: str, edits: Iterable[Edit]) -> ast.Module:
    changes = defaultdict(list)
    for edit in edits:
        for key, change in edit.items():
            changes[key].append(change)
    tree: ast.Module = _Editor(changes).visit(parse(source))
    return tree


class _Editor(ast.NodeTransformer):
    def __init__(self, changes: Mapping[Key, list[Change]]) -> None:
        self._changes = changes

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.FormattedValue):
            # Python 3.11 gives a format specification the place of its whole string, and so the same key.
            node.value = self.visit(node.value)
            return node
        changes = self._changes.get(key_of(node), [])
        result = self.generic_visit(node)
        for change in changes:
            if result is node:
                result = change(node)
        return result


def replace_nodes(tree: N, replacements: Mapping[ast.AST, Any]) -> N:
    """Put each value in the place of its key. The tree is changed in place."""

    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if node in replacements:
                return replacements[node]
            return self.generic_visit(node)

    replaced: N = Replacer().visit(tree)
    return replaced


def nodes_in(tree: ast.AST, kind: type[N] | tuple[type[N], ...]) -> list[N]:
    """In the order of the text, with each node before its parts."""
    return [node for node in _depth_first(tree) if isinstance(node, kind)]


def imports_in(tree: ast.AST) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in _depth_first(tree) if isinstance(node, IMPORTS)]


def _depth_first(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _depth_first(child)


def parents_in(tree: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}


def statement_of(node: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> ast.stmt:
    while not isinstance(node, ast.stmt):
        node = parents[node]
    return node


def called_name(node: ast.AST) -> str:
    """The last part of the name that a call calls, such as `fit`. It is empty for anything else."""
    if not isinstance(node, ast.Call):
        return ""
    if isinstance(node.func, ast.Attribute):
        return node.func.attr
    if isinstance(node.func, ast.Name):
        return node.func.id
    return ""
