"""A cell's output: kept within a limit, and read line by line for progress, losses and forbidden text."""

import collections
import contextlib
import re
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from tfmatrix.model.matrix import Options

HEAD_BYTES = TAIL_BYTES = 2 * 2**20
LONGEST_LINE = 2**16
MOST_REMEMBERED = 500_000
WARNING = re.compile(
    rb"^(\d{4}-\d\d-\d\d [\d:.]+: [IWEF] |[WEF]\d{4} [\d:.]+ )|warn|^\W*error\b|\b(retry|retrying|waiting)\b", re.I
)
LOG_LINE = re.compile(rb"^(\d{4}-\d\d-\d\d [\d:.]+: [IWEF] |[IWEF]\d{4} [\d:.]+ )")
ESCAPE = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+|nan|inf)", re.I)


class Output:
    def __init__(self, path: Path, options: Options) -> None:
        self.progress = 0
        self.own_lines = 0
        """New lines that are no library's logging."""
        self.losses: collections.deque[tuple[float, float]] = collections.deque()
        self.forbidden: str | None = None
        self.error: OSError | None = None
        self._path = path
        self._loss = re.compile(options.loss) if options.loss else None
        self._forbid = [re.compile(pattern) for pattern in options.fail_if]
        self._seen: set[int] = set()
        self._thread: threading.Thread | None = None

    def follow(self, chunks: Iterable[bytes]) -> None:
        self._thread = threading.Thread(target=self._pump, args=(chunks,), daemon=True)
        self._thread.start()

    def finish(self) -> str:
        if self._thread:
            self._thread.join(20)
        if self.error:
            raise self.error
        data = self._path.read_bytes()
        return (data if len(data) < 2**18 else data[: 2**17] + b"\n" + data[-(2**17) :]).decode(errors="replace")

    def _pump(self, chunks: Iterable[bytes]) -> None:
        total, tail, partial = 0, bytearray(), b""
        try:
            with self._path.open("wb", buffering=0) as log:
                for chunk in chunks:
                    room = max(0, HEAD_BYTES - total)
                    log.write(chunk[:room])
                    total += len(chunk)
                    tail += chunk[room:]
                    del tail[:-TAIL_BYTES]
                    *lines, partial = re.split(rb"[\r\n\x08]+", partial + chunk)
                    if len(partial) > LONGEST_LINE:
                        lines, partial = [*lines, partial], b""
                    elif partial and not lines and not WARNING.search(partial):
                        self._note(partial)  # a row of dots
                    self._read(lines)
                self._read([partial])
                if left_out := max(0, total - HEAD_BYTES - len(tail)):
                    log.write(f"\n[tfmatrix left out {left_out:,} bytes of output here]\n".encode())
                log.write(tail)
        except OSError as error:
            self.error = error

    def _note(self, line: bytes) -> bool:
        key = hash(line)
        if key in self._seen:
            return False
        if len(self._seen) >= MOST_REMEMBERED:
            self._seen.clear()
        self._seen.add(key)
        self.progress += 1
        return True

    def _read(self, lines: list[bytes]) -> None:
        for line in filter(None, lines if self._loss else dict.fromkeys(lines)):
            if WARNING.search(line[:500]):
                self._note(re.sub(rb"0x[0-9a-f]+|\d+", b"", line))  # the same warning with other digits is not new
            elif self._note(line + b"\n") and not LOG_LINE.match(line):
                self.own_lines += 1
            if self._loss or (self._forbid and self.forbidden is None):
                self._match(ESCAPE.sub(b"", line).decode(errors="replace"))

    def _match(self, text: str) -> None:
        if self.forbidden is None and any(pattern.search(text) for pattern in self._forbid):
            self.forbidden = text.strip()[:300]
        if self._loss and (match := self._loss.search(text)):
            # The first group; without one, the last number in the match, or else the first after it.
            numbers = (
                [match[1]] if match.re.groups else NUMBER.findall(match[0])[-1:] or NUMBER.findall(text, match.end())
            )
            with contextlib.suppress(ValueError, TypeError, IndexError):
                self.losses.append((time.time(), float(numbers[0].rstrip(".,"))))
