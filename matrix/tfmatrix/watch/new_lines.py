"""Which lines of a cell's output are news. A script that only repeats itself makes no progress."""

import collections
import re
from typing import NamedTuple

MOST_REMEMBERED = 500_000
MOST_WAITING = 1000
SEARCHED_BYTES = 500
WARNING = re.compile(
    rb"^(\d{4}-\d\d-\d\d [\d:.]+: [IWEF] |[WEF]\d{4} [\d:.]+ )|warn|^\W*error\b|\b(retry|retrying|waiting)\b", re.I
)
LOG_LINE = re.compile(rb"^(\d{4}-\d\d-\d\d [\d:.]+: [IWEF] |[IWEF]\d{4} [\d:.]+ )")
SHUFFLE_COUNT = re.compile(rb"Filling up shuffle buffer.*")
DIGITS = re.compile(rb"0x[0-9a-f]+|\d+")


class NewLine(NamedTuple):
    text: bytes
    is_own: bool
    """It is a whole line, and no library's logging."""


class NewLines:
    """One thread adds lines, and another takes them."""

    def __init__(self) -> None:
        self._waiting: collections.deque[NewLine] = collections.deque(maxlen=MOST_WAITING)
        self._seen: set[int] = set()

    def add(self, line: bytes) -> None:
        start = line[:SEARCHED_BYTES]
        shuffle_count = SHUFFLE_COUNT.search(start)
        if shuffle_count:
            self._add_unless_seen(shuffle_count[0], NewLine(line, is_own=False))
        elif WARNING.search(start):
            # The same warning with other digits is not new.
            self._add_unless_seen(DIGITS.sub(b"", line), NewLine(line, is_own=False))
        else:
            is_own = not LOG_LINE.match(line)
            self._add_unless_seen(line + b"\n", NewLine(line, is_own))

    def add_unfinished(self, text: bytes) -> None:
        """A line that grows without ending, such as a row of dots, is news too."""
        if not WARNING.search(text):
            self._add_unless_seen(text, NewLine(text, is_own=False))

    def take(self) -> list[NewLine]:
        """The lines that were not seen before, and have not been taken yet."""
        count = len(self._waiting)
        return [self._waiting.popleft() for _ in range(count)]

    def _add_unless_seen(self, essence: bytes, line: NewLine) -> None:
        key = hash(essence)
        if key in self._seen:
            return
        if len(self._seen) >= MOST_REMEMBERED:
            self._seen.clear()
        self._seen.add(key)
        self._waiting.append(line)
