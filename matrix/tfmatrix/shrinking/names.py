"""Which names a piece of code binds and uses, and in which scope."""

import ast
from collections.abc import Iterator, Mapping

from tfmatrix.shrinking.edits import DEFINITIONS, FUNCTIONS, IMPORTS, nodes_in

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
OWN_SCOPES = (*DEFINITIONS, ast.Lambda, *COMPREHENSIONS)


def in_scope(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a module, class or function, without the insides of the scopes within it."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, OWN_SCOPES):
            yield from in_scope(child)


def bound_by(node: ast.AST) -> list[str]:
    """The names that this one node binds."""
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        return [node.id]
    if isinstance(node, DEFINITIONS):
        return [node.name]
    if isinstance(node, ast.arg):
        return [node.arg]
    if isinstance(node, IMPORTS):
        return [imported_as(alias) for alias in node.names]
    if isinstance(node, ast.ExceptHandler) and node.name:
        return [node.name]
    return []


def imported_as(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def local_names(scope: ast.AST) -> set[str]:
    bound: set[str] = set()
    declared_elsewhere: set[str] = set()
    for node in in_scope(scope):
        bound.update(bound_by(node))
        if isinstance(node, ast.Global | ast.Nonlocal):
            declared_elsewhere.update(node.names)
    return bound - declared_elsewhere


def bound_anywhere(tree: ast.AST) -> list[str]:
    """With one entry for each binding."""
    return [name for node in ast.walk(tree) for name in bound_by(node)]


def used_names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def all_names(tree: ast.AST) -> set[str]:
    return used_names(tree).union(bound_anywhere(tree))


def words_in(tree: ast.AST) -> set[str]:
    """Its names and its attributes."""
    return all_names(tree) | {node.attr for node in nodes_in(tree, ast.Attribute)}


def mentions(scope: ast.AST, name: str) -> Iterator[ast.AST]:
    """The nodes that read or bind the variable which has this name in `scope`."""
    for node in in_scope(scope):
        is_read = isinstance(node, ast.Name) and node.id == name
        is_declared = isinstance(node, ast.Global | ast.Nonlocal) and name in node.names
        if is_read or is_declared or name in bound_by(node):
            yield node
        if isinstance(node, OWN_SCOPES):
            yield from _mentions_inside(node, name)


def _mentions_inside(inner: ast.AST, name: str) -> Iterator[ast.AST]:
    if name not in local_names(inner):
        yield from mentions(inner, name)
        return
    # Defaults, decorators and a comprehension's first source belong to the outer scope. Methods skip their class's.
    outer_parts: list[ast.AST] = []
    if isinstance(inner, (*FUNCTIONS, ast.Lambda)):
        outer_parts += [*inner.args.defaults, *filter(None, inner.args.kw_defaults)]
    if isinstance(inner, DEFINITIONS):
        outer_parts += inner.decorator_list
    if isinstance(inner, COMPREHENSIONS):
        outer_parts.append(inner.generators[0].iter)
    for part in outer_parts:
        yield from mentions(ast.Expr(part), name)  # type: ignore[arg-type]
    if isinstance(inner, ast.ClassDef):
        for method in inner.body:
            if isinstance(method, FUNCTIONS):
                yield from _mentions_inside(method, name)


def reads_of(scope: ast.AST, name: str) -> list[ast.Name]:
    return [node for node in mentions(scope, name) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]


def rename(scope: ast.AST, new_names: Mapping[str, str]) -> None:
    found = {old: list(mentions(scope, old)) for old in new_names}
    for old, nodes in found.items():
        for node in nodes:
            _rename_one(node, old, new_names[old])


def _rename_one(node: ast.AST, old: str, new: str) -> None:
    if isinstance(node, ast.Name):
        node.id = new
    elif isinstance(node, ast.arg):
        node.arg = new
    elif isinstance(node, (*DEFINITIONS, ast.ExceptHandler)):
        node.name = new
    elif isinstance(node, ast.Global | ast.Nonlocal):
        node.names = [new if name == old else name for name in node.names]
    elif isinstance(node, IMPORTS):
        for alias in node.names:
            if imported_as(alias) == old:
                alias.asname = new


def free_name(wanted: str, taken: set[str]) -> str:
    """`wanted`, or else that with a number. It is added to `taken`."""
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}{number}"
    taken.add(name)
    return name
