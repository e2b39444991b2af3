"""A cell's output: logged within a limit, and read line by line for progress, losses and forbidden text."""

import collections
import contextlib
import re
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.store.attempt_files import ends_of_log
from tfmatrix.watch.capped_log import CappedLog
from tfmatrix.watch.matcher import SIMPLIFY, GaveUp, Matcher
from tfmatrix.watch.new_lines import NewLines

LONGEST_LINE = 2**16
LONGEST_QUOTE = 300
FINISHING_SECONDS = 20
LINE_END = re.compile(rb"[\r\n\x08]+")
"""Progress bars redraw themselves after a carriage return or backspaces."""
ESCAPE = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
TEST_NAME = re.compile(r"[^\s:]+\.py::[^\s\[]+(\[.*?\](?= |$))?")


class PrintedLoss(NamedTuple):
    time: float
    loss: float


class Output:
    def __init__(self, path: Path, options: Options, is_suite: bool = False) -> None:
        self.new_lines = NewLines()
        self.losses: collections.deque[PrintedLoss] = collections.deque()
        self.forbidden_line: str | None = None
        """The first line that `--fail-if` matched."""
        self.forbidden_in_tests: dict[str, str] = {}

        self._path = path
        self._is_suite = is_suite
        self._forbidden_patterns = options.fail_if
        self._loss_pattern = options.loss
        self._matcher = Matcher()
        self._pattern_at_work: str | None = None
        """The pattern that is being tried, or that gave up. While there is one, some output has not been checked."""

        self._current_test = ""
        self._unfinished_line = b""
        self._thread: threading.Thread | None = None
        self._error: OSError | None = None

    def follow(self, chunks: Iterable[bytes]) -> None:
        """Log and read the chunks on a thread of their own."""
        self._thread = threading.Thread(target=self._pump, args=(chunks,), daemon=True)
        self._thread.start()

    def raise_if_unwritable(self) -> None:
        if self._error:
            raise self._error

    def finish(self) -> str:
        """Wait for the last chunk, and return the start and the end of the log.

        Raises CellError if a pattern gave up, since a pass would then rest on a check that was not made.
        """
        if self._thread:
            self._thread.join(FINISHING_SECONDS)
        self.raise_if_unwritable()
        text = ends_of_log(self._path)
        unfinished = self._pattern_at_work
        if unfinished is not None:
            raise CellError(Kind.NOT_CHECKED, f"{GaveUp(unfinished)} {SIMPLIFY}", text)
        return text

    def _pump(self, chunks: Iterable[bytes]) -> None:
        try:
            with self._path.open("wb", buffering=0) as stream:
                log = CappedLog(stream)
                for chunk in chunks:
                    log.write(chunk)
                    self.read_chunk(chunk)
                self._read_lines([self._unfinished_line])
                log.finish()
        except OSError as error:
            self._error = error
        finally:
            self._matcher.close()

    def read_chunk(self, chunk: bytes) -> None:
        *lines, unfinished = LINE_END.split(self._unfinished_line + chunk)
        if len(unfinished) > LONGEST_LINE:
            lines.append(unfinished)
            unfinished = b""
        elif unfinished and not lines:
            self.new_lines.add_unfinished(unfinished)
        self._unfinished_line = unfinished
        self._read_lines(lines)

    def _read_lines(self, lines: list[bytes]) -> None:
        # A repeated line can be another step's loss, or belong to another test. Otherwise it says nothing more.
        if not self._loss_pattern and not self._is_suite:
            lines = list(dict.fromkeys(lines))
        lines = [line for line in lines if line]
        for line in lines:
            self.new_lines.add(line)
        has_patterns = self._loss_pattern or self._forbidden_patterns
        if lines and has_patterns and self._pattern_at_work is None:
            with contextlib.suppress(GaveUp):
                self._match_patterns(lines)

    def _match_patterns(self, lines: list[bytes]) -> None:
        texts = []
        tests = []
        for line in lines:
            text = ESCAPE.sub(b"", line).decode(errors="replace")
            if self._is_suite:
                text = self._take_test_name(text)
            texts.append(text)
            tests.append(self._current_test)

        forbidden: set[int] = set()
        for pattern in self._forbidden_patterns:
            self._pattern_at_work = pattern
            forbidden.update(self._matcher.matching_texts(pattern, texts))
        for place in sorted(forbidden):
            self._note_forbidden(texts[place], tests[place])
        if self._loss_pattern:
            self._pattern_at_work = self._loss_pattern
            for loss in self._matcher.losses(self._loss_pattern, texts):
                self.losses.append(PrintedLoss(time.time(), loss))
        self._pattern_at_work = None

    def _take_test_name(self, text: str) -> str:
        """If pytest begins a test on this line, note which, and return only what the test printed after its name."""
        name = TEST_NAME.match(text)
        if name is None:
            return text
        self._current_test = name[0]
        return text[name.end() :]

    def _note_forbidden(self, text: str, test: str) -> None:
        quote = text.strip()[:LONGEST_QUOTE]
        if self.forbidden_line is None:
            self.forbidden_line = quote
        self.forbidden_in_tests.setdefault(test, quote)
