"""Edits that dissolve an attribute with one use, and a class with one instance, such as a trainer."""

import ast
import copy
import functools

from tfmatrix.shrinking import names
from tfmatrix.shrinking.edits import (
    Edit,
    called_name,
    dropping,
    nodes_in,
    parents_in,
    replace_nodes,
    replacing,
    rewriting,
    statement_of,
)

CONSTRUCTOR = "__init__"
KERAS_BASES = ("Layer", "Model")


def single_instances(tree: ast.Module) -> list[Edit]:
    plain = [each for each in tree.body if isinstance(each, ast.ClassDef) and _is_plain(each)]
    return [rewriting(functools.partial(_dissolve, each.name)) for each in plain]


def single_layers(tree: ast.Module) -> list[Edit]:
    """A subclass of Keras' often only holds other layers. The outer ones are mostly defined later, and come first."""
    layers = [each for each in reversed(tree.body) if isinstance(each, ast.ClassDef) and _is_a_layer(each)]
    return [rewriting(functools.partial(_dissolve_layer, each.name)) for each in layers]


def attributes(tree: ast.Module) -> list[Edit]:
    """Put the value of `self.x = ...` in the place of its one use in the class."""
    edits: list[Edit] = []
    for definition in nodes_in(tree, ast.ClassDef):
        for assignment in nodes_in(definition, ast.Assign):
            target = ast.unparse(assignment.targets[0])
            mentions = [each for each in nodes_in(definition, ast.Attribute) if ast.unparse(each) == target]
            reads = [each for each in mentions if isinstance(each.ctx, ast.Load)]
            if target.startswith("self.") and len(mentions) == 2 and len(reads) == 1:
                edits.append({**dropping(assignment), **replacing(reads[0], ast.unparse(assignment.value))})
    return edits


def as_sequential(tree: ast.Module) -> list[Edit]:
    """Let a `Sequential` of its layers stand for a subclass of `keras.Model`."""
    edits = []
    for definition in nodes_in(tree, ast.ClassDef):
        package, _, base = "".join(map(ast.unparse, definition.bases)).rpartition(".")
        if package and base == "Model":
            layers = ", ".join(_layers_held_by(definition))
            calls = [call for call in nodes_in(tree, ast.Call) if called_name(call) == definition.name]
            edits += [replacing(call, f"{package}.Sequential([{layers}])") for call in calls]
    return edits


def _layers_held_by(definition: ast.ClassDef) -> list[str]:
    held = []
    for assignment in nodes_in(definition, ast.Assign):
        value = assignment.value
        if not isinstance(assignment.targets[0], ast.Attribute) or not nodes_in(value, ast.Call):
            continue
        if isinstance(value, ast.ListComp):
            held.append(f"*{ast.unparse(value)}")
        else:
            held += map(ast.unparse, value.elts if isinstance(value, ast.List) else [value])
    return held


def definitions_of(name: str, tree: ast.Module) -> list[ast.ClassDef]:
    return [each for each in tree.body if isinstance(each, ast.ClassDef) and each.name == name]


def drop_calls_of_the_base_constructor(definition: ast.ClassDef) -> None:
    statements = nodes_in(definition, ast.Expr)
    replace_nodes(definition, {each: None for each in statements if called_name(each.value) == CONSTRUCTOR})


def _is_a_layer(definition: ast.ClassDef) -> bool:
    has_a_call = "call" in names.local_names(definition)
    return has_a_call and any(ast.unparse(base).endswith(KERAS_BASES) for base in definition.bases)


def _dissolve_layer(name: str, tree: ast.Module) -> None:
    """It works on a copy, so that a layer which cannot be dissolved stays a layer."""
    trial = copy.deepcopy(tree)
    for definition in definitions_of(name, trial):
        drop_calls_of_the_base_constructor(definition)
    assignments = [each for each in nodes_in(trial, ast.Assign) if called_name(each.value) == name]
    instances = {ast.unparse(each.targets[0]) for each in assignments}
    for call in nodes_in(trial, ast.Call):
        if called_name(call.func) == name or ast.unparse(call.func) in instances:
            call.func = ast.Attribute(call.func, "call", ast.Load())
    _dissolve(name, trial)
    if name not in names.all_names(trial):
        tree.body = trial.body


def _is_plain(definition: ast.ClassDef) -> bool:
    """No library's base class, decorator or protocol gives its members a meaning."""
    bases = [base for base in definition.bases if ast.unparse(base) != "object"]
    for member in definition.body:
        if isinstance(member, ast.FunctionDef):
            is_special = member.name.startswith("__") and member.name != CONSTRUCTOR
            if is_special or not member.args.args:
                return False
    return not bases and not definition.decorator_list


def _dissolve(name: str, tree: ast.Module) -> None:
    parents = parents_in(tree)
    definitions = definitions_of(name, tree)
    calls = [parents[read] for read in names.reads_of(tree, name)]
    if len(definitions) != 1 or len(calls) != 1 or not isinstance(calls[0], ast.Call):
        return
    definition = definitions[0]
    call = calls[0]
    methods = [member for member in definition.body if isinstance(member, ast.FunctionDef)]
    uses = _uses_of_the_instance(tree, call, methods)
    if uses is None:
        return

    taken = names.all_names(tree)
    members = sorted(names.local_names(definition) | {use.attr for use in uses})
    new_names = {member: names.free_name(member.strip("_"), taken) for member in members}
    for method in methods:
        method.args.args.pop(0)
        method.name = new_names[method.name]
        stored = {new_names[use.attr] for use in uses if isinstance(use.ctx, ast.Store) and use in ast.walk(method)}
        if stored:
            method.body.insert(0, ast.Global(sorted(stored)))
    for member in definition.body:
        if member not in methods:
            for target in nodes_in(member, ast.Name):
                target.id = new_names.get(target.id, target.id)

    construction: list[ast.stmt] = []
    if CONSTRUCTOR in new_names:
        constructor = ast.Name(new_names[CONSTRUCTOR], ast.Load())
        construction = [ast.Expr(ast.Call(constructor, call.args, call.keywords))]
    statement = statement_of(call, parents)
    replace_nodes(tree, {use: ast.Name(new_names[use.attr], use.ctx) for use in uses})
    if parents[call] is not statement:
        construction.append(statement)
    replace_nodes(tree, {statement: construction, definition: definition.body})


def _uses_of_the_instance(
    tree: ast.Module, call: ast.Call, methods: list[ast.FunctionDef]
) -> list[ast.Attribute] | None:
    """Each `self.x` and `trainer.x`. None if the instance is ever used as a whole."""
    parents = parents_in(tree)
    reads: list[ast.AST] = [read for method in methods for read in names.reads_of(method, method.args.args[0].arg)]
    holder = parents[call]
    if isinstance(holder, ast.Assign) and isinstance(holder.targets[0], ast.Name):
        scope: ast.AST = holder
        while not isinstance(scope, ast.FunctionDef | ast.Module):
            scope = parents[scope]
        reads += names.reads_of(scope, holder.targets[0].id)
    elif not isinstance(holder, ast.Expr):
        reads.append(call)
    uses = [parents[read] for read in reads]
    attributes = [use for use in uses if isinstance(use, ast.Attribute)]
    return attributes if len(attributes) == len(uses) else None
