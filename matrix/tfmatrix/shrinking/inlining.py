"""Edits that put a definition in the place of its use: a function that is called once, or a variable."""

import ast
import copy
import functools
from collections.abc import Mapping

from tfmatrix.shrinking import names
from tfmatrix.shrinking.edits import (
    DEFINITIONS,
    FUNCTIONS,
    Edit,
    nodes_in,
    parents_in,
    replace_nodes,
    rewriting,
    statement_of,
)

LONGEST_LINE = 96
LONGEST_REPEATED = 24
"""A constant or a dotted name of this length is written out wherever it is used."""
RUN_LATER_OR_OFTEN = (*DEFINITIONS, ast.Lambda, ast.For, ast.While, *names.COMPREHENSIONS)


def functions(tree: ast.Module) -> list[Edit]:
    """Callers come before what they call, since scripts mostly define them later."""
    defined = [statement.name for statement in reversed(tree.body) if isinstance(statement, ast.FunctionDef)]
    return [rewriting(functools.partial(_inline_function, name)) for name in defined]


def _inline_function(name: str, tree: ast.Module) -> None:
    mentioned = list(names.mentions(tree, name))
    definitions = [node for node in mentioned if isinstance(node, ast.FunctionDef)]
    reads = [node for node in mentioned if isinstance(node, ast.Name)]
    if len(definitions) != 1 or len(reads) != 1 or not _is_straight(definitions[0]):
        return
    function = definitions[0]
    parents = parents_in(tree)
    call = parents[reads[0]]
    if not isinstance(call, ast.Call) or call.func is not reads[0] or call in ast.walk(function):
        return
    given = bound_arguments(function, call)
    statement = _statement_around(call, parents)
    if given is None or statement is None:
        return

    replace_nodes(tree, {function: None})
    body, result = _body_for(function, given, _names_that_may_clash(tree, statement, parents))
    if isinstance(statement, ast.Expr) and statement.value is call and not nodes_in(result, ast.Call):
        replace_nodes(tree, {statement: body})
    else:
        replace_nodes(statement, {call: result})
        replace_nodes(tree, {statement: [*body, statement]})
    tree.body = [each for each in tree.body if not isinstance(each, ast.Global)]


def _is_straight(function: ast.FunctionDef) -> bool:
    """It is left only at its end."""
    exits = [node for node in names.in_scope(function) if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom)]
    return not function.decorator_list and all(node is function.body[-1] for node in exits)


def bound_arguments(function: ast.FunctionDef, call: ast.Call) -> dict[str, ast.expr] | None:
    """The value of each parameter. None if stars are involved, or if the call does not fit."""
    signature = function.args
    has_stars = any(isinstance(each, ast.Starred) for each in call.args) or not all(each.arg for each in call.keywords)
    positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    if has_stars or signature.vararg or signature.kwarg or len(call.args) > len(positional):
        return None
    given = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
    for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        if default:
            given[parameter.arg] = default
    given |= dict(zip(positional, call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    parameters = [*positional, *(parameter.arg for parameter in signature.kwonlyargs)]
    if set(given) != set(parameters):
        return None
    return {parameter: given[parameter] for parameter in parameters}


def _statement_around(node: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> ast.stmt | None:
    """None if the node is in a lambda or a comprehension, which can hold no statements."""
    while not isinstance(node, ast.stmt):
        if isinstance(node, names.OWN_SCOPES):
            return None
        node = parents[node]
    return node


def _names_that_may_clash(tree: ast.Module, statement: ast.stmt, parents: Mapping[ast.AST, ast.AST]) -> set[str]:
    scope: ast.AST = statement
    while not isinstance(scope, (*FUNCTIONS, ast.Module)):
        scope = parents[scope]
    return names.local_names(tree) | {name for name in names.all_names(scope) if any(names.mentions(scope, name))}


def _body_for(
    function: ast.FunctionDef, given: Mapping[str, ast.expr], taken: set[str]
) -> tuple[list[ast.stmt], ast.expr]:
    """The function's statements, after those that set its parameters, and the value that it returns."""
    bindings = names.bound_anywhere(function)
    new_names = {}
    settings: list[ast.stmt] = []
    for parameter, value in given.items():
        can_share = isinstance(value, ast.Name) and bindings.count(parameter) == 1
        if can_share and isinstance(value, ast.Name) and (value.id == parameter or value.id not in bindings):
            new_names[parameter] = value.id
    own = names.local_names(function)
    unavailable = taken | names.all_names(function)
    for name in sorted((own & taken) - new_names.keys()):
        new_names[name] = names.free_name(name, unavailable)
    for parameter, value in given.items():
        name = new_names.get(parameter, parameter)
        if ast.unparse(value) != name:
            settings.append(ast.Assign([ast.Name(name, ast.Store())], copy.deepcopy(value), lineno=0))
    function.args.defaults = []
    names.rename(function, new_names)

    *body, last = function.body
    if isinstance(last, ast.Return):
        return [*settings, *body], last.value or ast.Constant(None)
    return [*settings, *function.body], ast.Constant(None)


def variables(tree: ast.Module) -> list[Edit]:
    assigned = [_target_of(statement) for statement in nodes_in(tree, ast.Assign)]
    edits = [rewriting(_split_tuples)]
    return edits + [rewriting(functools.partial(_inline_variable, name)) for name in dict.fromkeys(assigned) if name]


def _target_of(statement: ast.AST) -> str:
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1 and isinstance(statement.targets[0], ast.Name):
        return statement.targets[0].id
    return ""


def _split_tuples(tree: ast.Module) -> None:
    """`a, b = x, y` becomes two statements, each of which can then go by itself."""
    replacements: dict[ast.AST, list[ast.Assign]] = {}
    for statement in nodes_in(tree, ast.Assign):
        target = statement.targets[0]
        value = statement.value
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
            pairs = zip(target.elts, value.elts, strict=True)
            replacements[statement] = [ast.Assign([name], part, lineno=0) for name, part in pairs]
    replace_nodes(tree, replacements)


def _inline_variable(name: str, tree: ast.Module) -> None:
    for scope in (tree, *nodes_in(tree, FUNCTIONS)):
        if name in names.local_names(scope):
            for statement in [each for each in names.in_scope(scope) if _target_of(each) == name]:
                assert isinstance(statement, ast.Assign)
                _inline_assignment(statement, name, scope)


def _inline_assignment(assignment: ast.Assign, name: str, scope: ast.AST) -> None:
    value = assignment.value
    parents = parents_in(scope)
    reads = _reads_of_this_value(assignment, name, scope, parents)
    text = ast.unparse(value)
    is_plain = not nodes_in(value, (ast.Call, ast.List, ast.Dict, ast.Set, *names.COMPREHENSIONS))
    if len(reads) == 1:
        if not _can_move(value, reads[0], parents, assignment):
            return
    elif not reads or not is_plain or len(text) > LONGEST_REPEATED:
        return
    replace_nodes(scope, {assignment: None} | {read: copy.deepcopy(value) for read in reads})


def _reads_of_this_value(
    assignment: ast.Assign, name: str, scope: ast.AST, parents: Mapping[ast.AST, ast.AST]
) -> list[ast.Name]:
    """If the name is bound several times, only a chain such as `x = f(); x = g(x)` is understood."""
    reads = names.reads_of(scope, name)
    bindings = [node for node in names.mentions(scope, name) if node not in reads]
    if len(bindings) == 1:
        return reads
    block = getattr(parents[assignment], "body", [])
    if assignment not in block[:-1]:
        return []
    following = block[block.index(assignment) + 1]
    later = [read for statement in block[block.index(assignment) + 2 :] for read in nodes_in(statement, ast.Name)]
    is_read_later = any(read in reads for read in later)
    if is_read_later and _target_of(following) != name:
        return []
    return [read for read in nodes_in(following, ast.Name) if read in reads]


def _can_move(value: ast.expr, read: ast.Name, parents: Mapping[ast.AST, ast.AST], assignment: ast.Assign) -> bool:
    """Whether it would still be computed once, and its new line could still be read."""
    around_the_assignment = set(_ancestors(assignment, parents))
    way = [node for node in _ancestors(read, parents) if node not in around_the_assignment]
    loops_over_it = any(isinstance(node, ast.For) and read in ast.walk(node.iter) for node in way)
    is_repeated = any(isinstance(node, RUN_LATER_OR_OFTEN) for node in way) and not loops_over_it
    if is_repeated and nodes_in(value, ast.Call):
        return False
    statement = statement_of(read, parents)
    first_line, _, _ = ast.unparse(ast.fix_missing_locations(statement)).partition("\n")
    growth = len(ast.unparse(value)) - len(read.id)
    return growth <= 0 or len(first_line) + growth <= LONGEST_LINE


def _ancestors(node: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> list[ast.AST]:
    found = []
    while node in parents:
        node = parents[node]
        found.append(node)
    return found
