"""Streams of steps. Each training loop is one stream, so that a GAN's two losses are never mixed."""

import collections
import math
import os
import sys
import threading
import time
from typing import Any, Callable, Deque, Dict, Hashable, List, Optional

from tfmatrix_probe import events, frames

EVERY_STEP_UP_TO = 50000
"""Past this many steps, a stream writes at most 50 events a second."""
LEAST_GAP = 1 / 50
SLOW_STEP = 0.01
"""The seconds beyond which a step can afford a reading of the memory."""
STEP_EVENT = '{"e":"step","id":"%s","n":%d,"t":%.7f,"loss":%s'
"""Steps are written out by hand, because JSON's encoder would be a quarter of what watching one costs."""


class _Thread(threading.local):
    covered = 0
    """Above zero inside a watched call, whose inner calls are not steps of their own."""
    waited = 0.0
    """The seconds spent waiting for input since the last step."""
    last_call_ended = 0.0


class _Process:
    """What this process has done so far."""

    def __init__(self) -> None:
        self.ticks = 0
        """Calls by the main thread that show progress without being training steps."""
        self.trained = 0
        """The training steps, in all of its loops."""
        self.calls = 0
        """The steps of its loops that train nothing."""
        self.has_optimizer = False
        self.has_session = False
        self.has_xla_function = False
        self.has_endless_input = False
        self.first_step_at: Optional[float] = None
        """The moment from which `--for` counts."""


class Covered:
    """A context for a watched call."""

    def __enter__(self) -> None:
        thread.covered += 1

    def __exit__(self, *details: Any) -> None:
        thread.covered -= 1


thread = _Thread()
process = _Process()
final_checks: List[Callable[[], None]] = []
"""They run when the script ends or is stopped, from the last to the first."""
_streams: Dict[Hashable, "Stream"] = {}
on_first_step: List[Callable[[], None]] = []
on_training_step: List[Callable[["Stream"], None]] = []


class Stream:
    def __init__(self, source: str, trains: bool, site: frames.Site, model: str) -> None:
        self.id = events.new_id()
        self.source = source
        self.where = frames.where(site)
        self.trains = trains
        self.may_stop = trains
        self.count = 0
        self.earlier = 0
        """The steps that the same model took in other loops, which `--steps` counts too."""
        self.recent: Deque[float] = collections.deque(maxlen=4)
        """The seconds that the latest steps took."""
        self._previous_at = 0.0
        self._written_at = 0.0
        self._unwritten = ""
        self._facts: Dict[str, Any] = {}
        events.emit("stream", id=self.id, source=source, trains=trains, where=self.where, model=model)

    def tell(self, name: str, value: Any = True) -> None:
        """Record a fact about the loop, once."""
        if self._facts.get(name) != value:
            self._facts[name] = value
            events.emit("fact", id=self.id, name=name, value=value)

    def is_slow_enough_to_sample(self) -> bool:
        """Steps of under 5 ms cannot hide a wait that matters, and tracing them would slow them."""
        return self.count >= 8 and min(self.recent) >= 0.005

    def step(
        self,
        loss: Optional[float],
        began: Optional[float] = None,
        count: int = 1,
        waited: Optional[float] = None,
        noise: float = 0.0,
        may_rise: bool = False,
    ) -> None:
        """Record that `count` steps have ended. This runs at every step, so it calls as few functions as it can."""
        now = time.perf_counter()
        self.count += count
        if self.trains:
            process.trained += count
        else:
            process.calls += count
        if not began:
            began = self._previous_at
        self._previous_at = now

        line = STEP_EVENT % (self.id, self.count, time.time(), events.number(loss))
        if began:
            seconds = (now - began) / count
            self.recent.append(seconds)
            line += ',"seconds":%.9f' % seconds
        if waited is not None:
            line += ',"waited":%.9f' % waited
        if noise:
            line += ',"noise":' + events.number(noise)
        if may_rise:
            line += ',"may_rise":true'

        gap = now - self._written_at
        is_due = self.count <= EVERY_STEP_UP_TO or gap > LEAST_GAP
        if is_due or (loss is not None and not math.isfinite(loss)):
            if gap > SLOW_STEP or self.count % _memory_stride(self.count) == 0:
                line += ',"memory":%d' % resident()
            self._written_at = now
            self._unwritten = ""
            events.write(line + "}\n")
        else:
            self._unwritten = line

        if self.trains:
            for listener in on_training_step:
                listener(self)
        if self.may_stop:
            self._stop_if_asked(now)

    def flush(self) -> None:
        unwritten = self._unwritten
        self._unwritten = ""
        if unwritten:
            events.write(unwritten + "}\n")

    def _stop_if_asked(self, now: float) -> None:
        first_step_at = process.first_step_at
        if first_step_at is None:
            first_step_at = process.first_step_at = now
            while on_first_step:
                action = on_first_step.pop(0)
                action()
        most_steps = events.job.get("steps")
        if most_steps and self.earlier + self.count >= most_steps:
            self._stop()
        most_seconds = events.job.get("for_seconds")
        if most_seconds and now - first_step_at >= most_seconds:
            self._stop()

    def _stop(self) -> None:
        """This never returns. The runner ends the cell, because raising here would run the script's own handlers."""
        finish()
        events.emit("stopped", n=self.count)
        for output in sys.stdout, sys.stderr:
            flush_output = events.harmless("the output")(output.flush)
            flush_output()
        while True:
            time.sleep(60)


def _memory_stride(count: int) -> int:
    """Quick steps are sampled, closely enough that a loop of any length from 25 has enough to show a leak."""
    if count <= 32:
        return 1
    if count <= 128:
        return 4
    return 16


def stream(source: str, key: Hashable, trains: bool = True, model: str = "") -> Stream:
    """The stream with this source and key. A forked process starts streams of its own."""
    full_key = (os.getpid(), source, key, trains)
    if full_key not in _streams:
        _streams[full_key] = Stream(source, trains, frames.call_site(), model)
    return _streams[full_key]


def call(source: str, site: frames.Site, began: float) -> None:
    """Count a call that trains nothing, such as a prediction. `--steps` stops it only where nothing could train."""
    if on_main_thread():
        loop = stream(source, site, trains=False)
        could_train = process.has_optimizer or process.trained
        loop.may_stop = loop.count >= 2 and not could_train
        loop.step(None, began)


def has_repeated(where: str) -> bool:
    """Whether this line has finished several steps, and so should finish the next as quickly."""
    return any(each.where == where and each.count >= 3 for each in list(_streams.values()))


def restart_clock() -> None:
    """`--for` applies to each test of a suite."""
    process.first_step_at = None


def flush() -> None:
    for each in list(_streams.values()):
        each.flush()


def finish() -> None:
    flush()
    while final_checks:
        check = final_checks.pop()
        check()


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def take_wait() -> float:
    waited = thread.waited
    thread.waited = 0.0
    return waited


def resident() -> int:
    """The bytes of memory that this process holds, or 0 if they cannot be read."""
    try:
        descriptor = os.open("/proc/self/statm", os.O_RDONLY)
        try:
            fields = os.read(descriptor, 128).split()
            pages = int(fields[1])
            return pages * 4096
        finally:
            os.close(descriptor)
    except OSError:
        return 0
