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
SLOW_STEP = 0.01
"""The seconds beyond which a step can afford a reading of the memory."""
STEP_EVENT = '{"e":"step","id":"%s","n":%d,"t":%.7f,"loss":%s'
"""Steps are written out by hand, because JSON's encoder would be a quarter of what watching one costs."""


class _Thread(threading.local):
    covered = 0
    """Above zero inside a watched call, whose inner calls are not steps of their own."""
    waited = 0.0
    last_call_ended = 0.0


class Covered:
    def __enter__(self) -> None:
        thread.covered += 1

    def __exit__(self, *details: Any) -> None:
        thread.covered -= 1


thread = _Thread()
ticks = [0]
"""Calls by the main thread that show progress without being training steps."""
trained = [0]
"""The training steps of this process, in all of its loops."""
calls = [0]
"""The steps of its loops that train nothing."""
has_optimizer = [False]
has_session = [False]
has_xla_function = [False]
has_endless_input = [False]
final_checks: List[Callable[[], None]] = []
_streams: Dict[Hashable, "Stream"] = {}
_first_step: List[float] = []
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
        self._previous = 0.0
        self._written = 0.0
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
        now = time.perf_counter()
        self.count += count
        (trained if self.trains else calls)[0] += count
        start = began or self._previous
        self._previous = now
        line = STEP_EVENT % (self.id, self.count, time.time(), events.number(loss))
        if start:
            self.recent.append((now - start) / count)
            line += ',"seconds":%.9f' % self.recent[-1]
        if waited is not None:
            line += ',"waited":%.9f' % waited
        if noise:
            line += ',"noise":' + events.number(noise)
        if may_rise:
            line += ',"may_rise":true'
        since = now - self._written
        if self.count <= EVERY_STEP_UP_TO or since > 0.02 or (loss is not None and not math.isfinite(loss)):
            if since > SLOW_STEP or self.count % _memory_stride(self.count) == 0:
                line += ',"memory":%d' % resident()
            self._written, self._unwritten = now, ""
            events.write(line + "}\n")
        else:
            self._unwritten = line
        for listener in on_training_step if self.trains else ():
            listener(self)
        if self.may_stop:
            self._stop_if_asked(now)

    def flush(self) -> None:
        unwritten, self._unwritten = self._unwritten, ""
        if unwritten:
            events.write(unwritten + "}\n")

    def _stop_if_asked(self, now: float) -> None:
        if not _first_step:
            _first_step.append(now)
            while on_first_step:
                on_first_step.pop(0)()
        steps, seconds = events.job.get("steps"), events.job.get("for_seconds")
        if (steps and self.earlier + self.count >= steps) or (seconds and now - _first_step[0] >= seconds):
            finish()
            events.emit("stopped", n=self.count)
            for output in sys.stdout, sys.stderr:
                events.harmless("the output")(output.flush)()
            while True:  # the runner ends the cell; raising here would run the script's own handlers
                time.sleep(60)


def _memory_stride(count: int) -> int:
    """Quick steps are sampled, closely enough that a loop of any length from 25 has enough to show a leak."""
    return 1 if count <= 32 else 4 if count <= 128 else 16


def stream(source: str, key: Hashable, trains: bool = True, model: str = "") -> Stream:
    full = (os.getpid(), source, key, trains)
    if full not in _streams:
        _streams[full] = Stream(source, trains, frames.call_site(), model)
    return _streams[full]


def call(source: str, site: frames.Site, began: float) -> None:
    """Count a call that trains nothing, such as a prediction. `--steps` stops it only where nothing could train."""
    if on_main_thread():
        loop = stream(source, site, trains=False)
        loop.may_stop = loop.count >= 2 and not has_optimizer[0] and not trained[0]
        loop.step(None, began)


def has_repeated(where: str) -> bool:
    """Whether this line has finished several steps, and so should finish the next as quickly."""
    return any(each.where == where and each.count >= 3 for each in list(_streams.values()))


def restart_clock() -> None:
    """`--for` applies to each test of a suite."""
    _first_step.clear()


def flush() -> None:
    for each in list(_streams.values()):
        each.flush()


def finish() -> None:
    flush()
    while final_checks:
        final_checks.pop()()


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def take_wait() -> float:
    waited, thread.waited = thread.waited, 0.0
    return waited


def resident() -> int:
    try:
        descriptor = os.open("/proc/self/statm", os.O_RDONLY)
        try:
            return int(os.read(descriptor, 128).split()[1]) * 4096
        finally:
            os.close(descriptor)
    except OSError:
        return 0
