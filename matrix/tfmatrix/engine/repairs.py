"""Checking a cached environment before a script is blamed for failing in it."""

import contextlib
import dataclasses
import threading
import time
from collections import defaultdict
from collections.abc import Callable

from tfmatrix.backends import mending
from tfmatrix.executors.base import Assignment
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.host_sharing import HostSharing
from tfmatrix.executors.refusals import refuse
from tfmatrix.model.attempt import Attempt
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.runtime import usage
from tfmatrix.runtime.context import Context
from tfmatrix.store.run import Run

Make = Callable[[Assignment], Attempt]

TRUSTED_SECONDS = 10
"""A check takes about a third of a second, so failures that follow it this closely share it."""


class Repairs:
    """An environment is checked only after a failure in it. An attempt is repeated at most once."""

    def __init__(self, context: Context, run: Run, sharing: HostSharing) -> None:
        self._context = context
        self._run = run
        self._sharing = sharing
        self._checked: dict[str, HeldEnvironment | CellError] = {}
        self._trusted_until: dict[str, float] = {}
        self._guards: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def make(self, assignment: Assignment, make: Make, make_again: Make) -> Attempt:
        held = assignment.held
        if not held.environment.lock or not held.backend.can_be_damaged:
            return make(assignment)

        mending_before = mending.last_mending(self._context)
        attempt = make(self._as_mended(assignment))
        if _has_gone_well(attempt):
            return attempt

        cell = assignment.cell
        checked = self._check(cell.environment, held)
        if isinstance(checked, CellError):
            return refuse(assignment, checked, self._run.begin_attempt(cell.id, assignment.number))
        # Another cell or another run may have been the one that mended it.
        if mending.last_mending(self._context) == mending_before:
            return attempt
        self._context.events.notice(f"{cell.id} runs again, since it may have failed on a damaged file.")
        return make_again(self._as_mended(assignment))

    def _as_mended(self, assignment: Assignment) -> Assignment:
        """The damage may have been why TensorFlow did not import when the environment was built."""
        checked = self._checked.get(assignment.cell.environment)
        if not isinstance(checked, HeldEnvironment):
            return assignment
        held = dataclasses.replace(assignment.held, environment=checked.environment)
        return dataclasses.replace(assignment, held=held)

    def _check(self, key: str, held: HeldEnvironment) -> HeldEnvironment | CellError:
        with self._guards[key]:
            if self._is_due(key):
                try:
                    self._checked[key] = self._mend(held)
                except CellError as error:
                    problem = f"The cached environment is damaged, and cannot be rebuilt. {error.message}"
                    self._checked[key] = CellError(error.kind, problem, error.log)
                except OSError as error:
                    problem = f"The host failed while checking the cached environment: {error}."
                    self._checked[key] = CellError(Kind.HOST, problem)
                self._trusted_until[key] = time.monotonic() + TRUSTED_SECONDS
            return self._checked[key]

    def _is_due(self, key: str) -> bool:
        """An environment that could not be rebuilt is not tried again in this run."""
        if key not in self._checked:
            return True
        if isinstance(self._checked[key], CellError):
            return False
        return time.monotonic() >= self._trusted_until[key]

    def _mend(self, held: HeldEnvironment) -> HeldEnvironment:
        # This takes a share of the host, so that it never runs beside a timed attempt.
        with self._sharing.take(), contextlib.ExitStack() as downloads, usage.holding(downloads):
            return dataclasses.replace(held, environment=held.backend.mend(held.environment))


def _has_gone_well(attempt: Attempt) -> bool:
    outcomes = [attempt.outcome, *(test.outcome for test in attempt.tests)]
    return all(outcome.status in ("pass", "skip") for outcome in outcomes)
