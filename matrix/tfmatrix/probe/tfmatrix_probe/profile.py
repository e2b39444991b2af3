"""Inside a compiled step, only TensorFlow's profiler can see the wait for input. This samples a few steps."""

import glob
import os
import shutil
import sys
import time
from typing import Any, Iterator, List, Tuple

from tfmatrix_probe import backends, events, imports, steps

STEPS = 8
SUBJECT = "the wait for input"
_state: List[Any] = []
"""The stream being sampled, its count at the start, and the time."""
_used = [False]


@events.harmless(SUBJECT)
def after_step(stream: steps.Stream) -> None:
    if _state:
        if _state[0] is stream and stream.count - _state[1] >= STEPS:
            stop()
    elif not _used[0] and stream.is_slow_enough_to_sample():
        _used[0] = True
        tensorflow = sys.modules["tensorflow"] if backends.in_use() == "tensorflow" else None
        profiler = getattr(getattr(tensorflow, "profiler", None), "experimental", None)
        if hasattr(profiler, "ProfilerOptions"):  # from TensorFlow 2.3
            assert profiler
            options = profiler.ProfilerOptions(host_tracer_level=2, python_tracer_level=0, device_tracer_level=0)
            profiler.start(_folder(), options)
            _state.extend([stream, stream.count, time.perf_counter()])


@events.harmless(SUBJECT)
def stop() -> None:
    if not _state:
        return
    stream, count, began = _state
    seconds = time.perf_counter() - began
    _state.clear()
    sys.modules["tensorflow"].profiler.experimental.stop()
    waits: List[float] = []
    for path in glob.glob(os.path.join(glob.escape(_folder()), "**", "*.xplane.pb"), recursive=True):
        with open(path, "rb") as file:
            waits += _waits(memoryview(file.read()))
    shutil.rmtree(_folder(), ignore_errors=True)
    if waits and stream.count - count >= 3:
        events.emit("input", id=stream.id, waited=sum(waits), seconds=seconds, steps=stream.count - count)


def stand_aside() -> None:
    """The script profiles for itself, and a process can hold only one profile."""
    _used[0] = True
    stop()


def register() -> None:
    def watch_the_scripts_own(module: Any) -> None:
        def make(start: Any) -> Any:
            def wrapper(logdir: Any, *args: Any, **kwargs: Any) -> Any:
                if logdir != _folder():
                    stand_aside()
                return start(logdir, *args, **kwargs)

            return wrapper

        imports.wrap(module, "start", make)

    imports.on_import("tensorflow.python.profiler.profiler_v2", events.harmless(SUBJECT)(watch_the_scripts_own))


def _folder() -> str:
    return os.path.join(events.job["out"], "profile-%d" % os.getpid())


def _waits(space: memoryview) -> Iterator[float]:
    """Read XSpace by field number: the module that defines it has moved between releases, and some lack it."""
    for plane in _field(space, 1):
        named = (next(_field(entry, 2)) for entry in _field(plane, 4))
        wanted = {
            next(_field(metadata, 1), 0)
            for metadata in named
            if bytes(next(_field(metadata, 2), b"")).startswith(b"IteratorGetNext")
            and b"DoCompute" in bytes(next(_field(metadata, 2)))
        }
        for line in _field(plane, 3) if wanted else ():
            for event in _field(line, 4):
                if next(_field(event, 1), 0) in wanted:
                    yield next(_field(event, 3), 0) / 1e12


def _field(message: memoryview, number: int) -> Iterator[Any]:
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        value: Any
        if key & 7 == 0:
            value, position = _varint(message, position)
        else:
            length, position = _varint(message, position) if key & 7 == 2 else (8 if key & 7 == 1 else 4, position)
            value, position = message[position : position + length], position + length
        if key >> 3 == number:
            yield value


def _varint(data: memoryview, position: int) -> Tuple[int, int]:
    value = shift = 0
    while data[position] & 0x80:
        value, shift, position = value | (data[position] & 0x7F) << shift, shift + 7, position + 1
    return value | data[position] << shift, position + 1
