"""What a script does before it imports TensorFlow, which decides whether it can be forked from an import."""

import ast

from tfmatrix.shrinking.edits import IMPORTS, called_name, parse, text_of
from tfmatrix.shrinking.pruning import imports_a_library


def early_variables(source: str) -> dict[str, str]:
    """The environment variables that it sets to constants before that import."""
    variables = {}
    for statement in parse(source).body:
        if imports_a_library(statement):
            break
        name, value = _setting_in(statement)
        if isinstance(name, ast.Constant) and isinstance(value, ast.Constant):
            variables[str(name.value)] = str(value.value)
    return variables


def _setting_in(statement: ast.stmt) -> tuple[ast.expr | None, ast.expr | None]:
    if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Subscript):
        if ast.unparse(target.value).endswith("environ"):
            return target.slice, statement.value
    elif isinstance(statement, ast.Expr) and called_name(call := statement.value) == "setdefault":
        assert isinstance(call, ast.Call)
        if "environ" in ast.unparse(call.func) and len(call.args) == 2:
            return call.args[0], call.args[1]
    return None, None


def with_tensorflow_first(source: str) -> str:
    """A package with compiled parts, such as pandas, must not be loaded before a warm TensorFlow is."""
    body = parse(source).body
    first = next((place for place, statement in enumerate(body) if imports_a_library(statement)), None)
    if first is None:
        return source
    setting_up = [each for each in body[:first] if _setting_in(each)[0] or _imports_the_basics(each)]
    others = [each for each in body if each not in setting_up and each is not body[first]]
    return text_of(ast.Module([*setting_up, body[first], *others], []))


def _imports_the_basics(statement: ast.stmt) -> bool:
    if not isinstance(statement, IMPORTS):
        return False
    modules = [getattr(statement, "module", None) or alias.name for alias in statement.names]
    return not {"os", "__future__"}.isdisjoint(modules)
