"""The errors that reach a user, and the exit statuses."""

import difflib
import os
import sys
from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    ERROR = 3
    INTERRUPTED = 130


class UserError(Exception):
    """Something that the user can put right. The command line prints it and exits 2."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem} {fix}".strip())
        self.problem = problem
        self.fix = fix

    def at(self, place: str) -> "UserError":
        """The same error, with the file or flag that it is about named first."""
        return UserError(f"{place}: {self.problem}", self.fix)


class Cancelled(Exception):
    """The run was interrupted."""


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Name the closest choice, or fall back to `otherwise`, or to the whole list."""
    names = list(choices)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean {close[0]}?"
    if otherwise:
        return otherwise
    return f"Choose from: {', '.join(names)}."


def require_linux(subject: str) -> None:
    if sys.platform != "linux" or os.uname().machine != "x86_64":
        fix = "Run this on the GPU host, or in WSL 2. `report`, `diff` and `bundle` work here."
        raise UserError(f"{subject} needs Linux on x86-64.", fix)
