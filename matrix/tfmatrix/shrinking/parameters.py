"""Edits that drop a parameter which is never read, together with its argument in each call."""

import ast
import functools

from tfmatrix.shrinking import names
from tfmatrix.shrinking.classes import CONSTRUCTOR
from tfmatrix.shrinking.edits import Edit, called_name, nodes_in, rewriting


def unused(tree: ast.Module) -> list[Edit]:
    edits = []
    for name, function in _called_by_name(tree).items():
        read = {each for statement in function.body for each in names.used_names(statement)}
        for parameter in _given_by_callers(function):
            if parameter.arg not in read:
                edits.append(rewriting(functools.partial(_drop, name, parameter.arg)))
    return edits


def _called_by_name(tree: ast.Module) -> dict[str, ast.FunctionDef]:
    """The script's functions, and the constructors of its classes. Other methods are called by libraries too."""
    functions = {each.name: each for each in tree.body if isinstance(each, ast.FunctionDef)}
    for definition in nodes_in(tree, ast.ClassDef):
        for member in definition.body:
            if isinstance(member, ast.FunctionDef) and member.name == CONSTRUCTOR:
                functions[definition.name] = member
    called = set(map(called_name, nodes_in(tree, ast.Call)))
    return {name: function for name, function in functions.items() if name in called}


def _given_by_callers(function: ast.FunctionDef) -> list[ast.arg]:
    if function.name == CONSTRUCTOR:
        return function.args.args[1:]
    return function.args.args


def _drop(name: str, parameter: str, tree: ast.Module) -> None:
    function = _called_by_name(tree).get(name)
    if function is None:
        return
    given = _given_by_callers(function)
    place = [each.arg for each in given].index(parameter)
    place_from_the_end = place - len(given)
    signature = function.args
    del signature.args[place_from_the_end]
    if -place_from_the_end <= len(signature.defaults):
        del signature.defaults[place_from_the_end]
    for call in nodes_in(tree, ast.Call):
        if called_name(call) == name:
            del call.args[place : place + 1]
            call.keywords = [keyword for keyword in call.keywords if keyword.arg != parameter]
