"""Trying many candidates at once, and none twice."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from tfmatrix.model.reduction import Candidate
from tfmatrix.util.files import digest

Check = Callable[[Candidate], bool]


class Trials:
    def __init__(self, check: Check, width: int, journal: Path) -> None:
        """`journal` keeps each answer, for a reduction that is resumed."""
        self.width = width
        self.standard = ""
        """It names what candidates are held to. An answer counts only under the standard that it was given under."""
        self._check = check
        self._journal = journal
        self._pool = ThreadPoolExecutor(width)
        self._answers: dict[str, Future[bool]] = {}
        self._guard = threading.Lock()
        self.checks = 0
        if journal.exists():
            self._read_journal()

    def submit(self, candidate: Candidate) -> "Future[bool]":
        names = [file.name for file in candidate.files]
        key = digest(self.standard, candidate.source, candidate.stands_alone, names)
        with self._guard:
            if key not in self._answers or self._answers[key].cancelled():
                self._answers[key] = self._pool.submit(self._answer, key, candidate)
            return self._answers[key]

    def holds(self, candidate: Candidate) -> bool:
        return self.submit(candidate).result()

    def settle(self) -> None:
        """Drop the candidates that have not begun, and wait for the others."""
        running = [future for future in self._answers.values() if not future.done() and not future.cancel()]
        for future in running:
            future.exception()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _answer(self, key: str, candidate: Candidate) -> bool:
        holds = self._check(candidate)
        with self._guard, self._journal.open("a", encoding="utf-8") as stream:
            self.checks += 1
            stream.write(f"{key} {json.dumps(holds)}\n")
        return holds

    def _read_journal(self) -> None:
        for line in self._journal.read_text(encoding="utf-8", errors="replace").splitlines():
            key, _, word = line.partition(" ")
            if word in ("true", "false"):  # A kill may have cut the last line short.
                self._answers[key] = Future()
                self._answers[key].set_result(word == "true")
                self.checks += 1
