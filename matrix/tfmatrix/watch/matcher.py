"""Trying a user's or a stranger's regular expressions.

`re` cannot be given a time limit, and holds every other thread while it searches, so it runs in a process of its own.
"""

import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from tfmatrix.watch import matching

ABOVE_THE_PACKAGE = Path(__file__).parents[2]
PROGRAM = f"import sys; sys.path.append(sys.argv[1]); from {matching.__name__} import serve; serve()"
SIMPLIFY = "Write it without a repeat inside a repeat, such as (a+)+, and without .* at its start."


class GaveUp(Exception):
    """A pattern took more than its share of time or memory."""

    def __init__(self, pattern: str) -> None:
        super().__init__(f"The pattern '{pattern}' takes too long on this output, so it was given up.")


class Matcher:
    """Its methods raise GaveUp, or OSError if the process is lost in another way. The first call starts the process."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def matching_texts(self, pattern: str, texts: list[str], flags: int = 0) -> list[int]:
        """The places of the texts in which the pattern is found."""
        return self._ask("matching_texts", pattern, flags, texts)

    def losses(self, pattern: str, lines: list[str]) -> list[float]:
        return self._ask("losses", pattern, 0, lines)

    def close(self) -> None:
        if self._process:
            with contextlib.suppress(BrokenPipeError), self._process:
                self._process.kill()
            self._process = None

    def _ask(self, question: str, pattern: str, flags: int, texts: list[str]) -> list[Any]:
        process = self._process = self._process or _start()
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps([question, pattern, flags, texts]).encode() + b"\n")
        process.stdin.flush()
        reply = process.stdout.readline()
        if reply.endswith(b"\n"):
            return list(json.loads(reply))
        status = process.wait()
        if status in (-signal.SIGPROF, matching.OUT_OF_MEMORY):
            raise GaveUp(pattern)
        raise OSError(f"the process that tries patterns ended with the status {status}")


def _start() -> subprocess.Popen[bytes]:
    """In a session of its own, Ctrl-C does not reach it."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", PROGRAM, ABOVE_THE_PACKAGE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
