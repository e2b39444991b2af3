"""A fingerprint of what a thread is working on. It is new when the work has advanced, and the same in a poll.

Nothing here calls the script's own code: values are read by their types and their `__dict__` alone.
"""

import collections
import itertools
import sys
import time
import zlib
from types import FrameType, FunctionType, ModuleType
from typing import Any, List, Set, Tuple

from tfmatrix_probe import frames, source

DEPTH = 2
MOST_ITEMS = 24
ARRAY_SAMPLES = 256
SEQUENCES = (list, tuple, collections.deque)
Stack = List[FrameType]
"""Innermost first."""


def place(stack: Stack) -> int:
    return hash(tuple((id(frame.f_code), frame.f_lineno) for frame in stack))


def fingerprint(stack: Stack) -> int:
    return hash(tuple(map(_of_frame, stack)))


def loops_around(frame: FrameType) -> List[source.Loop]:
    return source.of(frame.f_code.co_filename).around(frame.f_lineno or 0)


def _of_frame(frame: FrameType) -> Tuple[Any, ...]:
    """The variable of each `for` loop; and in the user's code, the arguments and whatever a `while` loop uses."""
    code = frame.f_code
    if code.co_filename.startswith(frames.PROBE):
        return ()
    is_users = frames.is_users(code.co_filename)
    loops = [loop for loop in loops_around(frame) if is_users or not loop.is_while]
    arguments = code.co_varnames[: code.co_argcount] if is_users else ()
    if not loops and not arguments:
        return ()
    variables = collections.ChainMap(frames.variables(frame), frame.f_globals)
    found = [_of_value(variables.get(name), 0, set()) for name in arguments]
    for loop in loops:
        ignored = loop.bookkeeping
        depth = DEPTH if loop.is_while else 1 if is_users else 0
        for name in sorted(loop.names - ignored):
            value = variables.get(name)
            found.append(_of_value(value, depth, ignored) if loop.is_while else _of_item(value, depth))
        if loop.runs_by_the_clock:  # it will end at a time of day, so the clock is its variable
            found.append(time.monotonic())
    return tuple(found)


def _of_item(value: Any, depth: int) -> Any:
    """A `for` loop's variable. Other threads may change an object, so that is known by its address alone."""
    is_plain = isinstance(value, (*SEQUENCES, dict))
    found = _of_value(value, depth if is_plain else 0, set())
    return id(value) if found is None else found


def _of_value(value: Any, depth: int, ignored: Set[str]) -> Any:
    kind = type(value)
    if kind in (int, bool, str, bytes, float) or kind.__name__.startswith(("int", "uint", "float")):
        return None if _is_the_time(value) else repr(value[:200] if kind in (str, bytes) else value)
    if kind.__module__.startswith("pathlib"):
        return str(value)
    if kind.__name__ == "EagerTensor":
        return value._id  # reading it could wait for a device
    if kind.__name__ == "ndarray":
        return _of_array(value)
    if not depth or issubclass(kind, (ModuleType, FunctionType, type)):
        return None
    if issubclass(kind, (*SEQUENCES, set)):
        items = list(itertools.islice(value, MOST_ITEMS))
        return len(value), tuple(_of_value(each, depth - 1, ignored) for each in items)
    attributes = value if issubclass(kind, dict) else _attributes(value)
    kept = [each for name, each in list(itertools.islice(attributes.items(), MOST_ITEMS)) if name not in ignored]
    return len(attributes), tuple(_of_value(each, depth - 1, ignored) for each in kept)


def _attributes(value: Any) -> Any:
    """Of the script's own objects and of queues. A library's objects keep counts and caches of their own."""
    module = sys.modules.get(type(value).__module__)
    filename = getattr(module, "__file__", None)
    is_users = type(value).__module__ == "__main__" or bool(filename and frames.is_users(filename))
    if is_users or type(value).__module__ in ("queue", "types", "argparse"):
        try:
            return object.__getattribute__(value, "__dict__")
        except AttributeError:
            return {}
    return {}


def _is_the_time(value: Any) -> bool:
    return type(value) is float and abs(value - time.time()) < 86400


def _of_array(array: Any) -> int:
    if array.dtype.hasobject:
        return int(array.size)
    return zlib.crc32(array.flat[:: array.size // ARRAY_SAMPLES + 1].tobytes())
