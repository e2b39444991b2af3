"""What can be said against a candidate without running it."""

import ast
from collections import Counter

from pyflakes import checker, messages

from tfmatrix.shrinking import names, own_checks
from tfmatrix.shrinking.edits import called_name, nodes_in, parse

UNDEFINED = (messages.UndefinedName, messages.UndefinedLocal)
MISPLACED = (messages.ReturnOutsideFunction, messages.BreakOutsideLoop, messages.ContinueOutsideLoop)
SEEDS = ("RandomState", "default_rng", "seed", "Random")


class Guard:
    """Holds each candidate against the script that the reduction began with."""

    def __init__(self, original: str, shows_a_value: bool = False) -> None:
        tree = parse(original)
        self._shows_a_value = shows_a_value
        self._undefined = _undefined_in(tree)
        self._loops = set(map(_ways_out, nodes_in(tree, ast.While)))
        self._raises = set(map(_what_it_raises, nodes_in(tree, ast.Raise)))
        self._unseeded = _unseeded_in(tree)
        self._answers: dict[str, bool] = {}

    def allows(self, source: str) -> bool:
        if source not in self._answers:
            self._answers[source] = self._allows(source)
        return self._answers[source]

    def _allows(self, source: str) -> bool:
        try:
            tree = parse(source)
        except SyntaxError:
            return False
        return (
            _undefined_in(tree) <= self._undefined
            and self._loops.issuperset(map(_ways_out, nodes_in(tree, ast.While)))
            and self._raises.issuperset(map(_what_it_raises, nodes_in(tree, ast.Raise)))
            and _unseeded_in(tree) <= self._unseeded
            and not any(map(_is_always_false, nodes_in(tree, ast.Assert)))
            and (not self._shows_a_value or len(own_checks.showings_in(tree)) == 1)
        )


def _undefined_in(tree: ast.Module) -> set[str]:
    """Such code would fail by itself, or mislead its reader."""
    found = checker.Checker(tree, withDoctest=False).messages
    return {str(message.message_args[:1]) for message in found if isinstance(message, UNDEFINED + MISPLACED)}


def _ways_out(loop: ast.While) -> tuple[object, ...]:
    """A loop that has lost one of these may never end. They are counted, since names may change."""
    tested = names.words_in(loop.test)
    in_the_body = Counter(type(node) for statement in loop.body for node in ast.walk(statement))
    changes = [part for part in _changed_in(loop) if tested & names.words_in(part)]
    exits = [in_the_body[kind] for kind in (ast.Break, ast.Return, ast.Raise, ast.Yield)]
    return type(loop.test), len(changes), *exits


def _changed_in(loop: ast.While) -> list[ast.expr]:
    """What its body assigns to, and the objects whose methods it calls."""
    body = ast.Module(loop.body, [])
    assigned = [node for node in nodes_in(body, ast.expr) if isinstance(getattr(node, "ctx", None), ast.Store)]
    called = [call.func.value for call in nodes_in(body, ast.Call) if isinstance(call.func, ast.Attribute)]
    return [*assigned, *called]


def _what_it_raises(statement: ast.Raise) -> str:
    if statement.exc is None:
        return ""
    return called_name(statement.exc) or type(statement.exc).__name__


def _unseeded_in(tree: ast.Module) -> int:
    calls = [call for call in nodes_in(tree, ast.Call) if called_name(call) in SEEDS]
    return sum(1 for call in calls if not call.args and not call.keywords)


def _is_always_false(check: ast.Assert) -> bool:
    """A check of constants alone says nothing of any library."""
    return not names.used_names(check.test)
