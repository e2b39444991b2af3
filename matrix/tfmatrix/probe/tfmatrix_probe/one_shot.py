"""Finds a Python generator that a loop over epochs reads again and again, though it can be read only once."""

import ast
import collections
import sys
from types import FrameType, GeneratorType
from typing import Any, Iterator, Mapping, Optional

from tfmatrix_probe import events, frames, source

ONE_SHOT = (GeneratorType, zip, map, filter, enumerate)


@events.harmless("the input")
def check() -> None:
    """Called at a loop's first step, while its frames are live."""
    for frame in frames.outwards(sys._getframe()):
        if frames.is_users(frame.f_code.co_filename):
            _check_frame(frame)


def _check_frame(frame: FrameType) -> None:
    loops = list(_for_loops_around(frame))
    if len(loops) < 2:
        return
    over_epochs, over_batches = loops[-2:]
    variables = collections.ChainMap(frames.variables(frame), frame.f_globals)
    name = _name_read_by(over_batches)
    if not isinstance(variables.get(name), ONE_SHOT):
        return
    inside = list(ast.walk(over_epochs))
    is_made_again = any(isinstance(each, ast.Name) and each.id == name and _is_stored(each) for each in inside)
    may_leave_early = any(isinstance(each, (ast.Break, ast.Return)) for each in ast.walk(over_batches))
    epochs = _length_of_range(over_epochs.iter, variables)
    if epochs and epochs > 1 and not is_made_again and not may_leave_early:
        events.emit("spent", where=frames.describe(frame.f_code.co_filename, over_batches.lineno), epochs=epochs)


def _for_loops_around(frame: FrameType) -> Iterator[ast.For]:
    """Outermost first."""
    line = frame.f_lineno or 0
    for loop in source.of(frame.f_code.co_filename).around(line):
        if isinstance(loop.node, ast.For) and frame.f_code.co_firstlineno <= loop.first < line:
            yield loop.node


def _is_stored(name: ast.Name) -> bool:
    return isinstance(name.ctx, ast.Store)


def _is_call_of(node: Any, function: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == function


def _name_read_by(loop: ast.For) -> str:
    read: Any = loop.iter
    if _is_call_of(read, "enumerate") or _is_call_of(read, "tqdm"):
        read = read.args[0] if read.args else None
    return str(getattr(read, "id", ""))


def _length_of_range(node: Any, variables: Mapping[str, Any]) -> Optional[int]:
    if not _is_call_of(node, "range"):
        return None
    bounds = [_whole_number(each, variables) for each in node.args]
    known = [each for each in bounds if each is not None]
    return len(range(*known)) if known == bounds else None


def _whole_number(node: Any, variables: Mapping[str, Any]) -> Optional[int]:
    """A literal, a name, an option such as `args.epochs`, or a sum of those."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left, right = _whole_number(node.left, variables), _whole_number(node.right, variables)
        return None if left is None or right is None else left + right
    if isinstance(node, ast.Name):
        value = variables.get(node.id)
    elif isinstance(node, ast.Attribute):
        value = getattr(variables.get(getattr(node.value, "id", "")), "__dict__", {}).get(node.attr)
    else:
        value = vars(node).get("value", vars(node).get("n"))  # before Python 3.8, a number is held in `n`
    return value if type(value) is int else None
