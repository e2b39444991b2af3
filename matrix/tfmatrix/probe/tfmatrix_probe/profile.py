"""Inside a compiled step, only TensorFlow's profiler can see the wait for input. This samples a few steps."""

import glob
import os
import shutil
import sys
import time
from types import ModuleType
from typing import Any, Callable, Iterator, List, NamedTuple, Optional, Set, Tuple

from tfmatrix_probe import backends, events, imports, steps

STEPS = 8
LEAST_STEPS = 3
harmless = events.harmless("the wait for input")

# The numbers of the fields that are read from a profile, which is an XSpace message.
SPACE_PLANES = 1
PLANE_LINES = 3
PLANE_EVENT_METADATA = 4
MAP_VALUE = 2
METADATA_ID = 1
METADATA_NAME = 2
LINE_EVENTS = 4
EVENT_METADATA_ID = 1
EVENT_PICOSECONDS = 3

# The wire types of protocol buffers.
VARINT = 0
FIXED_64 = 1
LENGTH_DELIMITED = 2


class _Sample(NamedTuple):
    stream: steps.Stream
    steps_before: int
    began: float


_sample: Optional[_Sample] = None
"""The sample that is being taken."""
_is_used = False
"""Whether this process has had its one sample, or has left the profiler to the script."""


@harmless
def after_step(stream: steps.Stream) -> None:
    sample = _sample
    if sample is not None:
        if sample.stream is stream and stream.count - sample.steps_before >= STEPS:
            stop()
    elif not _is_used and stream.is_slow_enough_to_sample():
        _start(stream)


def _start(stream: steps.Stream) -> None:
    global _is_used, _sample
    _is_used = True
    if backends.in_use() != "tensorflow":
        return
    package = getattr(sys.modules["tensorflow"], "profiler", None)
    profiler: Any = getattr(package, "experimental", None)
    if not hasattr(profiler, "ProfilerOptions"):  # They came with TensorFlow 2.3.
        return
    options = profiler.ProfilerOptions(host_tracer_level=2, python_tracer_level=0, device_tracer_level=0)
    profiler.start(_folder(), options)
    _sample = _Sample(stream, stream.count, time.perf_counter())


@harmless
def stop() -> None:
    global _sample
    sample = _sample
    if sample is None:
        return
    seconds = time.perf_counter() - sample.began
    _sample = None
    sys.modules["tensorflow"].profiler.experimental.stop()
    waits = _read_waits()
    shutil.rmtree(_folder(), ignore_errors=True)
    sampled_steps = sample.stream.count - sample.steps_before
    if waits and sampled_steps >= LEAST_STEPS:
        events.emit("input", id=sample.stream.id, waited=sum(waits), seconds=seconds, steps=sampled_steps)


def stand_aside() -> None:
    """The script profiles for itself, and a process can hold only one profile."""
    global _is_used
    _is_used = True
    stop()


def register() -> None:
    imports.on_import("tensorflow.python.profiler.profiler_v2", _attach_profiler)


@harmless
def _attach_profiler(module: ModuleType) -> None:
    imports.wrap(module, "start", _watched_start)


def _watched_start(start: Any) -> Callable[..., Any]:
    def wrapper(logdir: Any, *args: Any, **kwargs: Any) -> Any:
        if logdir != _folder():
            stand_aside()
        return start(logdir, *args, **kwargs)

    return wrapper


def _folder() -> str:
    return os.path.join(events.job["out"], "profile-%d" % os.getpid())


def _read_waits() -> List[float]:
    waits: List[float] = []
    pattern = os.path.join(glob.escape(_folder()), "**", "*.xplane.pb")
    for path in glob.glob(pattern, recursive=True):
        with open(path, "rb") as file:
            space = memoryview(file.read())
        waits += _waits(space)
    return waits


def _waits(space: memoryview) -> Iterator[float]:
    """Read XSpace by field number: the module that defines it has moved between releases, and some lack it."""
    for plane in _field(space, SPACE_PLANES):
        ids = _ids_of_waits(plane)
        if not ids:
            continue
        for line in _field(plane, PLANE_LINES):
            for event in _field(line, LINE_EVENTS):
                if _first(event, EVENT_METADATA_ID, default=0) in ids:
                    picoseconds = _first(event, EVENT_PICOSECONDS, default=0)
                    yield picoseconds / 1e12


def _ids_of_waits(plane: memoryview) -> Set[int]:
    """The ids that this plane gives to the events in which a step takes its batch."""
    ids = set()
    for entry in _field(plane, PLANE_EVENT_METADATA):
        metadata = next(_field(entry, MAP_VALUE))
        name = bytes(_first(metadata, METADATA_NAME, default=b""))
        if name.startswith(b"IteratorGetNext") and b"DoCompute" in name:
            ids.add(_first(metadata, METADATA_ID, default=0))
    return ids


def _first(message: memoryview, number: int, default: Any) -> Any:
    for value in _field(message, number):
        return value
    return default


def _field(message: memoryview, number: int) -> Iterator[Any]:
    """Each value that the message has in the field of this number."""
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        value, position = _value(message, position, wire_type=key & 7)
        if key >> 3 == number:
            yield value


def _value(message: memoryview, position: int, wire_type: int) -> Tuple[Any, int]:
    """The number or the bytes at this position, and the position after them."""
    if wire_type == VARINT:
        return _varint(message, position)
    if wire_type == LENGTH_DELIMITED:
        length, position = _varint(message, position)
    elif wire_type == FIXED_64:
        length = 8
    else:
        length = 4
    end = position + length
    return message[position:end], end


def _varint(data: memoryview, position: int) -> Tuple[int, int]:
    """The number at this position, and the position after it."""
    value = 0
    shift = 0
    while True:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if not byte & 0x80:
            return value, position
        shift += 7
