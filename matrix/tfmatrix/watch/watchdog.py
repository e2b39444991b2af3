"""Decides, from outside the process, when a cell has ended, hung or run out of time."""

import contextlib
import json
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from tfmatrix.backends.base import Process
from tfmatrix.model.attempt import Ending
from tfmatrix.model.events import Notice
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Stuck
from tfmatrix.model.timeline import Timeline
from tfmatrix.runtime.context import Context
from tfmatrix.util import units
from tfmatrix.util.files import is_plain_file
from tfmatrix.watch.output import Output

STARTING_SECONDS = 60
"""The least silence allowed while Python starts or TensorFlow's libraries load, whatever `--stall` says."""
FROM_OUTPUT = "output"


@dataclass
class Watchdog:
    context: Context
    options: Options
    process: Process
    output: Output
    events: Path
    label: str
    look: Callable[[int | None], Stuck]
    show: Callable[..., None]
    ptx_cache: Path | None = None
    compiles_ptx: bool = False
    warns: bool = True

    timeline: Timeline = field(default_factory=Timeline)
    seconds: float = 0
    quiet: float = 0
    stuck: Stuck | None = None
    notes: list[str] = field(default_factory=list)
    own_events: list[str] = field(default_factory=list)
    _stream: BinaryIO | None = None
    _partial: bytes = b""
    _clock_from: float = 0
    _speaking: tuple[float, int] | None = None
    _ptx_size: int = 0
    _new_lines: int = 0
    _own_lines: int = 0
    """New lines that are no library's logging."""

    def watch(self) -> tuple[Ending, int | None]:
        try:
            return self._watch()
        finally:
            self.read_events()
            if self._stream:
                self._stream.close()

    def _watch(self) -> tuple[Ending, int | None]:
        seen, warned, before, tests = (0, 0), not self.warns, time.monotonic(), 0
        self._ptx_size = self._size_of_ptx_cache()
        while (code := self.process.wait(0.1 if self.seconds < 2 else 0.2)) is None:
            self.context.stop.check()
            if self.output.error:
                raise self.output.error
            self.read_events()
            # Time in which this process itself did not run, such as a suspend, is not the cell's.
            elapsed, before = min(time.monotonic() - before, 2), time.monotonic()
            self.seconds += elapsed
            now = self.timeline.progress, self._new_lines
            self.quiet, seen = (self.quiet + elapsed if now == seen else 0), now
            if len(self.timeline.all("test")) != tests:  # each test of a suite has the whole of --timeout and --for
                tests, self._clock_from = len(self.timeline.all("test")), self.seconds
                self._speaking = None
            if self._has_run_enough():
                return "stopped", None
            limit = self._stall_limit()
            self._show(limit)
            if self.quiet >= limit / 2 and not warned:
                warned, remaining = True, units.duration(limit - self.quiet)
                self.context.events.emit(
                    Notice(f"{self.label} has gone quiet; it ends in {remaining} unless it moves.")
                )
            if self.quiet >= limit and self._is_hung(seen):
                return "hang", None
            if self.seconds - self._clock_from >= self.options.timeout:
                self.stuck = self.look(self.timeline.main_pid)
                return "timeout", None
        return "exit", code

    def _stall_limit(self) -> float:
        is_starting = self.timeline.is_importing or not (self.timeline.main_pid or self._new_lines)
        return max(self.options.stall, STARTING_SECONDS) if is_starting else self.options.stall

    def _is_hung(self, seen: tuple[int, int]) -> bool:
        self.stuck = self.look(self.timeline.main_pid)
        self.read_events()
        moved = (self.timeline.progress, self._new_lines) != seen or self.process.wait(0) is not None
        if not moved and self._is_compiling_ptx(self.stuck):
            moved = True
            if not self.notes:
                self.notes.append("The driver compiled kernels from PTX, which is slow once and then cached.")
        if moved:
            self.stuck, self.quiet = None, 0
        return not moved

    def _is_compiling_ptx(self, stuck: Stuck) -> bool:
        if self.ptx_cache is None:
            return False
        before, self._ptx_size = self._ptx_size, self._size_of_ptx_cache()
        unseen = self.compiles_ptx and not stuck.has_native and not self.timeline.training and (stuck.cores or 0) > 0.3
        return before != self._ptx_size or bool(re.search(r"ptxjitcompiler|\bptxas ", stuck.stacks)) or unseen

    def _size_of_ptx_cache(self) -> int:
        total = 0
        for path in self.ptx_cache.rglob("*") if self.ptx_cache else ():
            with contextlib.suppress(OSError):
                total += path.stat().st_size
        return total

    def _has_run_enough(self) -> bool:
        """The probe stops a watched loop at the very step. This also covers loops that show only in the output."""
        timeline, options = self.timeline, self.options
        if timeline.last("stopped"):
            return True
        read = timeline.streams.get(FROM_OUTPUT)
        if read and options.steps and read.count >= options.steps:
            return True
        if not options.for_seconds or timeline.is_importing or any(s is not read for s in timeline.training):
            return False
        if self._speaking is None:
            self._speaking = (self.seconds, self._own_lines) if self._own_lines else None
            return False
        since, lines = self._speaking
        if self.seconds - since < options.for_seconds:
            self._speaking = since, self._own_lines
            return False
        return self._own_lines > lines  # it is still moving, so a hang is never taken for a pass

    def _show(self, limit: float) -> None:
        latest = self.timeline.latest
        parts = [f"step {latest.count}"] if latest else []
        parts += [f"quiet for {self.quiet:.0f} of {limit:.0f} s"] if self.quiet > min(5, limit / 2) else []
        self.show(detail=", ".join(parts))

    def read_events(self) -> None:
        # The probe reports chatter before it is written, so lines are taken first and weighed last.
        news = [self.output.news.popleft() for _ in range(len(self.output.news))]
        if self._stream is None and is_plain_file(self.events):
            self._stream = os.fdopen(os.open(self.events, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
        if self._stream and not self._stream.closed:
            *lines, self._partial = (self._partial + self._stream.read()).split(b"\n")
            for line in lines:
                self.timeline.read(line)
        for new in news:
            if not self.timeline.chatter or new.text.decode(errors="replace") not in self.timeline.chatter:
                self._new_lines += 1
                self._own_lines += new.is_own
        while self.output.losses:
            moment, loss = self.output.losses.popleft()
            if FROM_OUTPUT not in self.timeline.streams:
                self.add_event(e="stream", id=FROM_OUTPUT, source=FROM_OUTPUT, trains=True)
            self.add_event(
                e="step", id=FROM_OUTPUT, n=self.timeline.streams[FROM_OUTPUT].count + 1, t=moment, loss=loss
            )

    def add_event(self, **event: object) -> None:
        self.timeline.add(event)
        self.own_events.append(json.dumps(event) + "\n")
