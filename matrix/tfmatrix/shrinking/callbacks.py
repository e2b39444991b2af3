"""Edits that take a callback out of `fit`, and call its hooks after it. Its class can then be dissolved."""

import ast
import functools

from tfmatrix.shrinking import classes, names
from tfmatrix.shrinking.edits import Edit, called_name, nodes_in, parse, replace_nodes, rewriting

HOOKS = {"on_train_batch_end": "0, {}", "on_batch_end": "0, {}", "on_epoch_end": "0, {}", "on_train_end": "{}"}
"""In the order in which Keras calls them, each with its arguments."""


def after_fit(tree: ast.Module) -> list[Edit]:
    definitions = [each for each in tree.body if isinstance(each, ast.ClassDef) and _is_a_callback(each)]
    return [rewriting(functools.partial(_call_after_fit, each.name)) for each in definitions]


def _is_a_callback(definition: ast.ClassDef) -> bool:
    return any(ast.unparse(base).endswith("Callback") for base in definition.bases)


def _call_after_fit(name: str, tree: ast.Module) -> None:
    definitions = classes.definitions_of(name, tree)
    made = [call for call in nodes_in(tree, ast.Call) if called_name(call) == name]
    if len(definitions) != 1 or len(made) != 1:
        return
    for statement in nodes_in(tree, (ast.Expr, ast.Assign)):
        fit = statement.value  # type: ignore[attr-defined]
        if called_name(fit) == "fit" and isinstance(fit.func, ast.Attribute) and made[0] in ast.walk(fit):
            calls = _calls_of_the_hooks(definitions[0], made[0], fit.func.value, names.all_names(tree))
            fit.keywords = [keyword for keyword in fit.keywords if made[0] not in ast.walk(keyword)]
            replace_nodes(tree, {statement: [statement, *calls]})
            _drop_its_base(definitions[0])


def _calls_of_the_hooks(definition: ast.ClassDef, made: ast.Call, model: ast.expr, taken: set[str]) -> list[ast.stmt]:
    instance = names.free_name("callback", taken)
    lines = [f"{instance} = {ast.unparse(made)}", f"{instance}.model = {ast.unparse(model)}"]
    defined = names.local_names(definition)
    lines += [f"{instance}.{hook}({arguments})" for hook, arguments in HOOKS.items() if hook in defined]
    return parse("\n".join(lines)).body


def _drop_its_base(definition: ast.ClassDef) -> None:
    definition.bases = []
    classes.drop_calls_of_the_base_constructor(definition)
