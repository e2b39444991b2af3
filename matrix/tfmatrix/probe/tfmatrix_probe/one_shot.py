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
    """Call this at a loop's first step, while its frames are live."""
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
    epochs = _length_of_range(over_epochs.iter, variables)
    if epochs is None or epochs <= 1:
        return
    if _assigns(over_epochs, name) or _may_leave_early(over_batches):
        return
    where = frames.describe(frame.f_code.co_filename, over_batches.lineno)
    events.emit("spent", where=where, epochs=epochs)


def _for_loops_around(frame: FrameType) -> Iterator[ast.For]:
    """The loops of this frame whose bodies hold its current line, outermost first."""
    code = frame.f_code
    line = frame.f_lineno or 0
    for loop in source.of(code.co_filename).around(line):
        if isinstance(loop.node, ast.For) and code.co_firstlineno <= loop.first < line:
            yield loop.node


def _assigns(loop: ast.For, name: str) -> bool:
    for node in ast.walk(loop):
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store):
            return True
    return False


def _may_leave_early(loop: ast.For) -> bool:
    return any(isinstance(node, (ast.Break, ast.Return)) for node in ast.walk(loop))


def _is_call_of(node: Any, function: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == function


def _name_read_by(loop: ast.For) -> str:
    read: Any = loop.iter
    if _is_call_of(read, "enumerate") or _is_call_of(read, "tqdm"):
        if not read.args:
            return ""
        read = read.args[0]
    return str(getattr(read, "id", ""))


def _length_of_range(node: Any, variables: Mapping[str, Any]) -> Optional[int]:
    if not _is_call_of(node, "range"):
        return None
    bounds = [_whole_number(each, variables) for each in node.args]
    known = [each for each in bounds if each is not None]
    if len(known) < len(bounds):
        return None
    return len(range(*known))


def _whole_number(node: Any, variables: Mapping[str, Any]) -> Optional[int]:
    """The value of a literal, a name, an option such as `args.epochs`, or a sum of those."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left = _whole_number(node.left, variables)
        right = _whole_number(node.right, variables)
        if left is None or right is None:
            return None
        return left + right
    value = _value_of(node, variables)
    if type(value) is int:
        return value
    return None


def _value_of(node: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return variables.get(node.id)
    if isinstance(node, ast.Attribute):
        owner = variables.get(getattr(node.value, "id", ""))
        attributes = getattr(owner, "__dict__", {})
        return attributes.get(node.attr)
    fields = vars(node)
    if "value" in fields:
        return fields["value"]
    return fields.get("n")  # Before Python 3.8, a number is held in `n`.
