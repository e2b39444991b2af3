"""Edits that leave something out: statements, the heads of blocks, layers, callbacks and arguments."""

import ast
import functools
import re

from tfmatrix.shrinking import names
from tfmatrix.shrinking.edits import (
    DEFINITIONS,
    FUNCTIONS,
    Edit,
    Key,
    called_name,
    dropping,
    imports_in,
    key_of,
    nodes_in,
    replace_nodes,
)

SPEAKS_ONLY = re.compile(r"print|pprint|summary|debug|info|warning|basicConfig|add_argument|set_description")
LIBRARIES = ("tensorflow", "keras", "tf_keras")


def noise(tree: ast.Module) -> list[Edit]:
    """Docstrings, annotations, logging, and what nothing uses. Most scripts can lose all of it at once."""
    edits: list[Edit] = [{key_of(node): _without_annotations} for node in nodes_in(tree, FUNCTIONS)]
    for node in nodes_in(tree, ast.Expr):
        if isinstance(node.value, ast.Constant) or SPEAKS_ONLY.fullmatch(called_name(node.value)):
            edits.append(dropping(node))
    used = words_read(tree)
    for statement in nodes_in(tree, ast.stmt):
        bound = _defined_by(statement)
        if bound and used.isdisjoint(bound) and not imports_a_library(statement):
            edits.append(dropping(statement))
    return edits[::-1]


def _without_annotations(function: ast.FunctionDef) -> ast.FunctionDef:
    function.returns = None
    for argument in nodes_in(function.args, ast.arg):
        argument.annotation = None
    return function


def statements(tree: ast.Module) -> list[Edit]:
    """The last comes first, so that a name's uses go before its definition does."""
    return [dropping(statement) for statement in reversed(nodes_in(tree, ast.stmt))]


def blocks(tree: ast.Module) -> list[Edit]:
    """Put the body of a condition, a loop, a `with` or a `try` in the place of the whole."""
    edits: list[Edit] = []
    for node in nodes_in(tree, (ast.If, ast.With, ast.Try, ast.For, ast.IfExp)):
        edits.append({key_of(node): lambda node: node.body})
        if isinstance(node, ast.If | ast.IfExp) and node.orelse:
            edits.append({key_of(node): lambda node: node.orelse})
    return edits


def first_turns(tree: ast.Module) -> list[Edit]:
    """Let a loop over a written-out list or a `range` run for its first item alone."""
    return [{key_of(loop): _first_turn} for loop in nodes_in(tree, ast.For)]


def _first_turn(loop: ast.For) -> ast.For | list[ast.stmt]:
    items = loop.iter
    if isinstance(items, ast.List | ast.Tuple) and items.elts:
        first = items.elts[0]
    elif isinstance(items, ast.Call) and called_name(items) == "range" and len(items.args) == 1:
        first = ast.Constant(0)
    else:
        return loop
    return [ast.Assign([loop.target], first, lineno=0), *loop.body]


def first_items(tree: ast.Module) -> list[Edit]:
    """Let `[Block() for _ in range(depth)]` have one item."""
    edits: list[Edit] = []
    for node in nodes_in(tree, ast.ListComp):
        counters = {name for loop in node.generators for name in names.words_in(loop.target)}
        if counters.isdisjoint(names.used_names(node.elt)):
            edits.append({key_of(node): lambda node: ast.List([node.elt], ast.Load())})
    return edits


def layers(tree: ast.Module, but_for: str = "") -> list[Edit]:
    """Let `x` stand for `Dense(8)(x)`, `data.shuffle(9)` and `x + y`, and take items out of lists.

    With `but_for`, the edits leave alone what has that text in it.
    """
    edits: list[Edit] = []
    for node in nodes_in(tree, ast.expr):
        if isinstance(node, ast.List | ast.Tuple) and isinstance(node.ctx, ast.Load):
            calls = [item for item in node.elts if isinstance(item, ast.Call) or isinstance(node, ast.List)]
            edits += [dropping(item) for item in calls if not _holds(item, but_for)]
        elif isinstance(node, ast.Call) and not _holds(node.func, but_for):
            edits += _bypasses(node)
        elif isinstance(node, ast.BinOp) and not but_for:
            edits += either_side(node)
    return edits


def either_side(operation: ast.BinOp) -> list[Edit]:
    return [{key_of(operation): lambda node: node.left}, {key_of(operation): lambda node: node.right}]


def _holds(node: ast.AST, text: str) -> bool:
    return bool(text) and text in ast.unparse(node)


def _bypasses(call: ast.Call) -> list[Edit]:
    edits: list[Edit] = []
    if isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Call | ast.Subscript | ast.BinOp):
        edits.append({key_of(call): lambda call: getattr(call.func, "value", call)})
    takes_a_variable = call.args and isinstance(call.args[0], ast.Name | ast.Call | ast.Subscript)
    is_applied = isinstance(call.func, ast.Call) or len(call.args) == 1
    if takes_a_variable and is_applied:
        edits.append({key_of(call): lambda call: call.args[0] if call.args else call})
    return edits


def arguments(tree: ast.Module) -> list[Edit]:
    """Keyword arguments, the entries of dictionaries, and decorators."""
    edits = [dropping(keyword) for keyword in nodes_in(tree, ast.keyword)]
    for dictionary in nodes_in(tree, ast.Dict):
        for key in filter(None, dictionary.keys):
            edits.append({key_of(dictionary): functools.partial(_without_entry, key_of(key))})
    for definition in ast.walk(tree):
        if isinstance(definition, DEFINITIONS):
            edits += map(dropping, definition.decorator_list)
    return edits[::-1]


def _without_entry(dropped: Key, dictionary: ast.Dict) -> ast.Dict:
    entries = zip(dictionary.keys, dictionary.values, strict=True)
    kept = [(key, value) for key, value in entries if key is None or key_of(key) != dropped]
    dictionary.keys = [key for key, _ in kept]
    dictionary.values = [value for _, value in kept]
    return dictionary


def imported_names(tree: ast.Module) -> list[Edit]:
    """The unused names of an import that has several."""
    used = names.used_names(tree)
    edits: list[Edit] = []
    for node in imports_in(tree):
        unused = [alias for alias in node.names if names.imported_as(alias) not in used]
        if len(unused) < len(node.names):
            edits += map(dropping, unused)
    return edits


def sweep(tree: ast.Module, used_before: set[str]) -> None:
    """Drop the definitions, imports and constants whose last use an edit has taken away."""
    while True:
        orphaned = used_before - words_read(tree)
        dead = []
        for statement in nodes_in(tree, ast.stmt):
            bound = _defined_by(statement)
            if bound and orphaned.issuperset(bound) and _has_no_effect(statement):
                dead.append(statement)
        if not dead:
            return
        replace_nodes(tree, dict.fromkeys(dead))


def words_read(tree: ast.AST) -> set[str]:
    """Attributes count, because a method or a class's constant is used through one."""
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    return names.used_names(tree) | attributes


def _defined_by(statement: ast.stmt) -> list[str]:
    """Methods are left out, since libraries call them."""
    if isinstance(statement, ast.Assign) and all(isinstance(target, ast.Name) for target in statement.targets):
        return [name for target in statement.targets for name in names.bound_by(target)]
    if isinstance(statement, FUNCTIONS) and [each.arg for each in statement.args.args[:1]] == ["self"]:
        return []
    return names.bound_by(statement)


def _has_no_effect(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return not nodes_in(statement.value, ast.Call)
    return not imports_a_library(statement)


def imports_a_library(statement: ast.stmt) -> bool:
    """Whether it imports TensorFlow or Keras, which may itself be what fails."""
    if isinstance(statement, ast.Import):
        return any(alias.name.partition(".")[0] in LIBRARIES for alias in statement.names)
    return isinstance(statement, ast.ImportFrom) and (statement.module or "").partition(".")[0] in LIBRARIES
