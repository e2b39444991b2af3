"""A fingerprint of what a thread is working on. It is new when the work has advanced, and the same in a poll.

Nothing here calls the script's own code: values are read by their types and their `__dict__` alone.
"""

import collections
import itertools
import sys
import time
import zlib
from types import FrameType, FunctionType, ModuleType
from typing import Any, List, Mapping, Set, Tuple

from tfmatrix_probe import frames, source

DEPTH = 2
MOST_ITEMS = 24
ARRAY_SAMPLES = 256
SEQUENCES = (list, tuple, collections.deque)
SECONDS_IN_A_DAY = 86400
Stack = List[FrameType]
"""A thread's frames, innermost first."""


def place(stack: Stack) -> int:
    lines = [(id(frame.f_code), frame.f_lineno) for frame in stack]
    return hash(tuple(lines))


def fingerprint(stack: Stack) -> int:
    return hash(tuple(map(_of_frame, stack)))


def loops_around(frame: FrameType) -> List[source.Loop]:
    file = source.of(frame.f_code.co_filename)
    return file.around(frame.f_lineno or 0)


def is_in_a_while(frame: FrameType) -> bool:
    return any(loop.is_while for loop in loops_around(frame))


def _of_frame(frame: FrameType) -> Tuple[Any, ...]:
    """The variable of each `for` loop; and in the user's code, the arguments and whatever a `while` loop uses."""
    code = frame.f_code
    if code.co_filename.startswith(frames.PROBE):
        return ()
    is_users = frames.is_users(code.co_filename)
    loops = loops_around(frame)
    if is_users:
        arguments = code.co_varnames[: code.co_argcount]
        depth_of_items = 1
    else:
        loops = [loop for loop in loops if not loop.is_while]
        arguments = ()
        depth_of_items = 0
    if not loops and not arguments:
        return ()

    variables = collections.ChainMap(frames.variables(frame), frame.f_globals)
    found = [_of_value(variables.get(name), 0, set()) for name in arguments]
    for loop in loops:
        found += _of_loop(loop, variables, depth_of_items)
    return tuple(found)


def _of_loop(loop: source.Loop, variables: Mapping[str, Any], depth_of_items: int) -> List[Any]:
    found = []
    for name in sorted(loop.names - loop.bookkeeping):
        value = variables.get(name)
        if loop.is_while:
            found.append(_of_value(value, DEPTH, loop.bookkeeping))
        else:
            found.append(_of_item(value, depth_of_items))
    if loop.runs_by_the_clock:  # It will end at a time of day, so the clock is its variable.
        found.append(time.monotonic())
    return found


def _of_item(value: Any, depth: int) -> Any:
    """A `for` loop's variable. Other threads may change an object, so that is known by its address alone."""
    is_plain = isinstance(value, (*SEQUENCES, dict))
    if not is_plain:
        depth = 0
    found = _of_value(value, depth, set())
    if found is None:
        return id(value)
    return found


def _of_value(value: Any, depth: int, ignored: Set[str]) -> Any:
    """None for a value that says nothing. Containers and objects are opened `depth` levels deep."""
    kind = type(value)
    if _is_scalar(kind):
        return _of_scalar(value)
    if kind.__module__.startswith("pathlib"):
        return str(value)
    if kind.__name__ == "EagerTensor":
        return value._id  # Reading it could wait for a device.
    if kind.__name__ == "ndarray":
        return _of_array(value)
    if not depth or issubclass(kind, (ModuleType, FunctionType, type)):
        return None
    if issubclass(kind, (*SEQUENCES, set)):
        return _of_collection(value, depth, ignored)
    if issubclass(kind, dict):
        return _of_mapping(value, depth, ignored)
    return _of_mapping(_attributes(value), depth, ignored)


def _is_scalar(kind: type) -> bool:
    """NumPy's scalars are known by their names."""
    return kind in (int, bool, str, bytes, float) or kind.__name__.startswith(("int", "uint", "float"))


def _of_scalar(value: Any) -> Any:
    if _is_the_time(value):
        return None
    if type(value) in (str, bytes):
        return repr(value[:200])
    return repr(value)


def _of_collection(collection: Any, depth: int, ignored: Set[str]) -> Any:
    items = list(itertools.islice(collection, MOST_ITEMS))
    length = len(collection)
    found = [_of_value(item, depth - 1, ignored) for item in items]
    return length, tuple(found)


def _of_mapping(mapping: Any, depth: int, ignored: Set[str]) -> Any:
    items = list(itertools.islice(mapping.items(), MOST_ITEMS))
    kept = [value for name, value in items if name not in ignored]
    length = len(mapping)
    found = [_of_value(value, depth - 1, ignored) for value in kept]
    return length, tuple(found)


def _attributes(value: Any) -> Any:
    """Those of the script's own objects and of queues. A library's objects keep counts and caches of their own."""
    module = type(value).__module__
    if not _is_users_module(module) and module not in ("queue", "types", "argparse"):
        return {}
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def _is_users_module(name: str) -> bool:
    if name == "__main__":
        return True
    filename = getattr(sys.modules.get(name), "__file__", None)
    if not filename:
        return False
    return frames.is_users(filename)


def _is_the_time(value: Any) -> bool:
    return type(value) is float and abs(value - time.time()) < SECONDS_IN_A_DAY


def _of_array(array: Any) -> int:
    if array.dtype.hasobject:
        return int(array.size)
    stride = array.size // ARRAY_SAMPLES + 1
    samples = array.flat[::stride]
    return zlib.crc32(samples.tobytes())
