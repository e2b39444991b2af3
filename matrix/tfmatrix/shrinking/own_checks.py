"""Edits for a script that holds a value against a reference of its own.

The two would have to shrink in step, which single edits seldom do. So the check gives way to a line that shows the
value, and the good end serves as the reference. At the end, that line becomes a check again.
"""

import ast
import math

from tfmatrix.shrinking.edits import Edit, called_name, edited, key_of, nodes_in, parents_in, parse, text_of
from tfmatrix.shrinking.names import all_names, free_name, used_names
from tfmatrix.shrinking.pruning import either_side

SHOWING = "print(np.abs({}).mean())"
SHOWING_BEGINS, SHOWING_ENDS = SHOWING.split("{}")
DISTANCES = ("abs", "absolute", "square", "norm")
MOST_OPERANDS = 2


def restatements(source: str, line: int) -> list[str]:
    """For each side of the check at that line, the script with a line that shows that side in place of the check."""
    check = _check_at(parse(source), line)
    if check is None:
        return []
    operands = [operand for operand in _operands_of(check) if used_names(operand)]
    showings = [SHOWING.format(ast.unparse(operand)) for operand in operands[:MOST_OPERANDS]]
    return [_with_in_its_place(source, check, showing) for showing in showings]


def _check_at(tree: ast.Module, line: int) -> ast.stmt | None:
    simple = nodes_in(tree, (ast.Assert, ast.Raise, ast.Expr))
    for statement in simple:
        if statement.lineno == line and isinstance(statement, ast.Raise):
            around = parents_in(tree)[statement]
            return around if isinstance(around, ast.If) else None
        if statement.lineno == line:
            return statement
    return None


def _operands_of(check: ast.stmt) -> list[ast.expr]:
    test: ast.AST = getattr(check, "test", check)
    if comparisons := nodes_in(test, ast.Compare):
        return [comparisons[0].left, *comparisons[0].comparators]
    if calls := nodes_in(test, ast.Call):
        return calls[0].args
    return []


def _with_in_its_place(source: str, statement: ast.stmt, lines: str) -> str:
    return text_of(edited(source, [{key_of(statement): lambda _: parse(lines).body}]))


def showings_in(tree: ast.Module) -> list[ast.Expr]:
    texts = {statement: ast.unparse(statement) for statement in nodes_in(tree, ast.Expr)}
    return [each for each, text in texts.items() if text.startswith(SHOWING_BEGINS) and text.endswith(SHOWING_ENDS)]


def references(tree: ast.Module) -> list[Edit]:
    """Let either side stand for a difference such as that in `abs(ours - expected)`."""
    edits: list[Edit] = []
    for call in nodes_in(tree, ast.Call):
        difference = call.args[0] if call.args and called_name(call) in DISTANCES else None
        if isinstance(difference, ast.BinOp) and isinstance(difference.op, ast.Sub):
            edits += either_side(difference)
    return edits


def as_a_check(source: str, good: float, bad: float) -> str:
    """The line that shows the value becomes an assertion, which allows at most a tenth of the two ends' distance."""
    tree = parse(source)
    (showing,) = showings_in(tree)
    assert isinstance(showing.value, ast.Call)
    digits = 1 - math.floor(math.log10(abs(bad - good)))
    allowed = 10.0**-digits
    expected = round(good, digits + 1)
    name = free_name("value", all_names(tree))
    assignment = f"{name} = {ast.unparse(showing.value.args[0])}"
    assertion = f"assert abs({name} - {expected}) < {allowed:g}, f'expected {expected}, got {{{name}}}'"
    return _with_in_its_place(source, showing, f"{assignment}\n{assertion}")
