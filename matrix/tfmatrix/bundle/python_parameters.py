"""The names that a file's own functions and classes give to their positional arguments."""

import ast
from collections.abc import Iterator, Sequence

RECORD_MAKERS = ("namedtuple", "NamedTuple", "make_dataclass")
RECEIVERS = ("self", "cls")


def named_arguments(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    """Each positional argument in a call of something that the file defines, with its parameter's name."""
    parameters = dict(definition for node in nodes for definition in _definitions(node))
    for node in nodes:
        if isinstance(node, ast.Call):
            yield from zip(parameters.get(_called(node), ()), node.args, strict=False)


def _called(call: ast.Call) -> str:
    match call.func:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
    return ""


def _definitions(node: ast.AST) -> Iterator[tuple[str, list[str]]]:
    match node:
        case ast.FunctionDef(name, arguments) | ast.AsyncFunctionDef(name, arguments):
            yield name, _positional(arguments)
        case ast.ClassDef(name):
            yield name, _of_a_class(node)
        case ast.Assign([ast.Name(name)], ast.Call(_, [_, fields, *_]) as call) if _called(call) in RECORD_MAKERS:
            yield name, _field_names(fields)


def _positional(arguments: ast.arguments) -> list[str]:
    names = [parameter.arg for parameter in (*arguments.posonlyargs, *arguments.args)]
    return [name for name in names if name not in RECEIVERS]


def _of_a_class(definition: ast.ClassDef) -> list[str]:
    """Those of its `__init__`, or else its annotated fields."""
    fields = []
    for statement in definition.body:
        match statement:
            case ast.FunctionDef("__init__", arguments):
                return _positional(arguments)
            case ast.AnnAssign(ast.Name(name)):
                fields.append(name)
    return fields


def _field_names(fields: ast.expr) -> list[str]:
    """They are written as one string, a list of strings, or a list of pairs of a name and a type."""
    names = []
    for node in ast.walk(fields):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            names += node.value.replace(",", " ").split()
    return names
