"""The text of a finished reduction."""

import ast
import re
import textwrap

import black

from tfmatrix.shrinking.edits import IMPORTS, parse, text_of

LINE_LENGTH = 110
GAP_BELOW_A_CLASS = re.compile(r"^( *class .*:\n)\n", re.M)


def formatted(source: str, comment: str) -> str:
    mode = black.Mode(line_length=LINE_LENGTH, magic_trailing_comma=False)
    header = textwrap.wrap(comment, LINE_LENGTH, initial_indent="# ", subsequent_indent="# ", break_long_words=False)
    source = GAP_BELOW_A_CLASS.sub(r"\1", source)
    return "".join(f"{line}\n" for line in header) + black.format_str(source, mode=mode)


def with_imports_first(source: str) -> str:
    tree = parse(source)
    imports = {ast.unparse(each): each for each in tree.body if isinstance(each, IMPORTS)}
    others = [each for each in tree.body if not isinstance(each, IMPORTS)]
    return text_of(ast.Module([*imports.values(), *others], []))
