"""The signs of life of a running cell: the probe's events, and the new lines of its output."""

import json
import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tfmatrix.model.timeline import Stream, Timeline
from tfmatrix.util.files import is_plain_file
from tfmatrix.watch.new_lines import NewLine
from tfmatrix.watch.output import Output, PrintedLoss

FROM_OUTPUT = "output"
"""The id and the source of the loop whose losses `--loss` reads."""


class Progress(NamedTuple):
    """A cell has moved if either count has."""

    events: int
    lines: int


class Signs:
    def __init__(self, events_file: Path, output: Output) -> None:
        self.output = output
        self.timeline = Timeline()
        self.new_lines = 0
        self.own_lines = 0
        """How many of the new lines are no library's logging."""
        self.runner_events: list[str] = []
        """The lines of JSON that the runner adds to the probe's."""
        self._events_file = _GrowingFile(events_file)

    @property
    def progress(self) -> Progress:
        return Progress(self.timeline.progress, self.new_lines)

    @property
    def printed_losses(self) -> Stream | None:
        return self.timeline.streams.get(FROM_OUTPUT)

    def read(self) -> None:
        """Take in all that has come since the last call."""
        # The probe reports chatter before it is written, so lines are taken first and weighed last.
        new_lines = self.output.new_lines.take()
        for event_line in self._events_file.read_lines():
            self.timeline.read(event_line)
        for line in new_lines:
            self._count(line)
        while self.output.losses:
            self._add_step(self.output.losses.popleft())

    def close(self) -> None:
        """Read the probe's events for the last time. What the cell has printed can still be read afterwards."""
        self.read()
        self._events_file.close()

    def add_event(self, **event: object) -> None:
        self.timeline.add(event)
        self.runner_events.append(json.dumps(event) + "\n")

    def _count(self, line: NewLine) -> None:
        chatter = self.timeline.chatter
        if chatter and line.text.decode(errors="replace") in chatter:
            return
        self.new_lines += 1
        if line.is_own:
            self.own_lines += 1

    def _add_step(self, printed: PrintedLoss) -> None:
        if FROM_OUTPUT not in self.timeline.streams:
            self.add_event(e="stream", id=FROM_OUTPUT, source=FROM_OUTPUT, trains=True)
        number = self.timeline.streams[FROM_OUTPUT].count + 1
        self.add_event(e="step", id=FROM_OUTPUT, n=number, t=printed.time, loss=printed.loss)


class _GrowingFile:
    """A file that the cell makes and appends to. The cell could put a link or a pipe in its place."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stream: BinaryIO | None = None
        self._unfinished_line = b""

    def read_lines(self) -> list[bytes]:
        """The whole lines that were added since the last call."""
        if self._stream is None and is_plain_file(self._path):
            descriptor = os.open(self._path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            self._stream = os.fdopen(descriptor, "rb")
        if self._stream is None or self._stream.closed:
            return []
        data = self._unfinished_line + self._stream.read()
        *lines, self._unfinished_line = data.split(b"\n")
        return lines

    def close(self) -> None:
        if self._stream:
            self._stream.close()
