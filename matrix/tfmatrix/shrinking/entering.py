"""Edits that put the body of a short function, method or constructor in the place of a statement that calls it.

Unlike inlining, this keeps no meaning. It drops the rest of the statement and the call's result, and it tries every
definition of the name. That gets through base classes, factories and tables of objects.
"""

import ast
import copy
from collections import defaultdict

from tfmatrix.shrinking import names
from tfmatrix.shrinking.classes import CONSTRUCTOR
from tfmatrix.shrinking.edits import (
    DEFINITIONS,
    Edit,
    called_name,
    key_of,
    nodes_in,
    parents_in,
    replace_nodes,
    statement_of,
)
from tfmatrix.shrinking.inlining import bound_arguments

MOST_STATEMENTS = 4


def calls(tree: ast.Module) -> list[Edit]:
    definitions = _short_definitions(tree)
    parents = parents_in(tree)
    edits = []
    for call in nodes_in(tree, ast.Call):
        statement = statement_of(call, parents)
        for function in definitions[called_name(call)]:
            if isinstance(statement, DEFINITIONS) or call in ast.walk(function):
                continue
            body = _body_for(call, function, is_a_method=isinstance(parents[function], ast.ClassDef))
            if body:
                edits.append(_replacing_with(statement, body))
    return edits


def _replacing_with(statement: ast.stmt, body: list[ast.stmt]) -> Edit:
    return {key_of(statement): lambda _: copy.deepcopy(body)}


def _short_definitions(tree: ast.Module) -> dict[str, list[ast.FunctionDef]]:
    """By the name that calls them. A constructor has its class's."""
    parents = parents_in(tree)
    found = defaultdict(list)
    for function in nodes_in(tree, ast.FunctionDef):
        inside = nodes_in(function, ast.stmt)[1:]
        does_nothing = all(isinstance(statement, ast.Pass) for statement in inside)
        if len(inside) > MOST_STATEMENTS or does_nothing or nodes_in(function, (ast.Yield, ast.YieldFrom)):
            continue
        around = parents[function]
        if function.name == CONSTRUCTOR and isinstance(around, ast.ClassDef):
            found[around.name].append(function)
        else:
            found[function.name].append(function)
    return found


def _body_for(call: ast.Call, definition: ast.FunctionDef, is_a_method: bool) -> list[ast.stmt]:
    """Empty if the call does not fit the definition."""
    function = copy.deepcopy(definition)
    if is_a_method:
        del function.args.args[:1]
    given = bound_arguments(function, call)
    if given is None:
        return []
    handing_on = filter(_hands_on, nodes_in(function, ast.stmt))
    replace_nodes(function, {each: _without_its_destination(each) for each in handing_on})
    read = {name for statement in function.body for name in names.used_names(statement)}
    settings: list[ast.stmt] = []
    for parameter, value in given.items():
        if parameter in read and ast.unparse(value) != parameter:
            settings.append(ast.Assign([ast.Name(parameter, ast.Store())], value, lineno=0))
    return [*settings, *function.body]


def _hands_on(statement: ast.stmt) -> bool:
    """Whether it gives a value to the caller or to the instance, neither of which will be there."""
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]).startswith("self.")
    return isinstance(statement, ast.Return)


def _without_its_destination(statement: ast.stmt) -> ast.stmt:
    value = getattr(statement, "value", None)
    return ast.Expr(value) if value else ast.Pass()
