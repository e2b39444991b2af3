"""A cell's output: kept within a limit, and read line by line for progress, losses and forbidden text."""

import collections
import re
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tfmatrix.model.matrix import Options

HEAD_BYTES = TAIL_BYTES = 2 * 2**20
LONGEST_LINE = 2**16
MOST_REMEMBERED = 500_000
MOST_NEWS = 1000
WARNING = re.compile(
    rb"^(\d{4}-\d\d-\d\d [\d:.]+: [IWEF] |[WEF]\d{4} [\d:.]+ )|warn|^\W*error\b|\b(retry|retrying|waiting)\b", re.I
)
LOG_LINE = re.compile(rb"^(\d{4}-\d\d-\d\d [\d:.]+: [IWEF] |[IWEF]\d{4} [\d:.]+ )")
ESCAPE = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+|nan|inf)", re.I)
SHUFFLE_COUNT = re.compile(rb"Filling up shuffle buffer.*")
NOT_FINITE = re.compile(r"(?<![A-Za-z])[-+]?(nan|inf(?:inity)?)(?![A-Za-z])", re.I)
STAND_INS = ("0.5", "5.0e-01", "5")
"""Numbers to try in the place of a printed `nan`, for a pattern that expects digits there."""
TEST_NAME = re.compile(r"[^\s:]+\.py::[^\s\[]+(\[.*?\](?= |$))?")


class NewLine(NamedTuple):
    text: bytes
    is_own: bool
    """It is a whole line, and no library's logging."""


class Output:
    def __init__(self, path: Path, options: Options, is_suite: bool = False) -> None:
        self.news: collections.deque[NewLine] = collections.deque(maxlen=MOST_NEWS)
        """Lines that were not seen before, until the watchdog takes them."""
        self.losses: collections.deque[tuple[float, float]] = collections.deque()
        self.forbidden: str | None = None
        self.forbidden_in_tests: dict[str, str] = {}
        self.error: OSError | None = None
        self._path = path
        self._is_suite = is_suite
        self._test = ""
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
                        self._note(partial, NewLine(partial, is_own=False))  # a row of dots
                    self._read(lines)
                self._read([partial])
                if left_out := max(0, total - HEAD_BYTES - len(tail)):
                    log.write(f"\n[tfmatrix left out {left_out:,} bytes of output here]\n".encode())
                log.write(tail)
        except OSError as error:
            self.error = error

    def _note(self, essence: bytes, line: NewLine) -> None:
        key = hash(essence)
        if key in self._seen:
            return
        if len(self._seen) >= MOST_REMEMBERED:
            self._seen.clear()
        self._seen.add(key)
        self.news.append(line)

    def _read(self, lines: list[bytes]) -> None:
        for line in filter(None, lines if self._loss or self._is_suite else dict.fromkeys(lines)):
            if filling := SHUFFLE_COUNT.search(line[:500]):
                self._note(filling[0], NewLine(line, is_own=False))
            elif WARNING.search(line[:500]):
                without_digits = re.sub(rb"0x[0-9a-f]+|\d+", b"", line)  # the same warning with others is not new
                self._note(without_digits, NewLine(line, is_own=False))
            else:
                self._note(line + b"\n", NewLine(line, is_own=not LOG_LINE.match(line)))
            if self._loss or self._forbid:
                self._match(ESCAPE.sub(b"", line).decode(errors="replace"))

    def _match(self, text: str) -> None:
        if self._is_suite and (test := TEST_NAME.match(text)):
            self._test, text = test[0], text[test.end() :]
        if any(pattern.search(text) for pattern in self._forbid):
            shown = text.strip()[:300]
            self.forbidden = shown if self.forbidden is None else self.forbidden
            self.forbidden_in_tests.setdefault(self._test, shown)
        if self._loss and (loss := read_loss(self._loss, text)) is not None:
            self.losses.append((time.time(), loss))


def read_loss(pattern: re.Pattern[str], text: str) -> float | None:
    """A pattern for digits misses `loss=nan`. That line counts too, if the pattern would read a number in its place."""
    for word in NOT_FINITE.finditer(text):
        for stand_in in STAND_INS:
            found = _find_loss(pattern, text[: word.start()] + stand_in + text[word.end() :])
            if found and found[1] == word.start():
                return float(word[0])
    found = _find_loss(pattern, text)
    return found[0] if found else None


def _find_loss(pattern: re.Pattern[str], text: str) -> tuple[float, int] | None:
    """The number and where it starts: the first group; without one, the last in the match, or the first after it."""
    match = pattern.search(text)
    if match is None:
        return None
    if pattern.groups:
        written, start = match[1], match.start(1)
    else:
        inside = list(NUMBER.finditer(text, match.start(), match.end()))
        number = inside[-1] if inside else NUMBER.search(text, match.end())
        written, start = (number[0], number.start()) if number else ("", 0)
    # A pattern such as [0-9.]+ would read 3.1e+20 as 3.1.
    whole = NUMBER.match(text, start) if written else None
    if whole and whole[0].startswith(written):
        written = whole[0]
    try:
        return float((written or "").rstrip(".,")), start
    except ValueError:
        return None
