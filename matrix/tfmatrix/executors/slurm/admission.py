"""Getting jobs into a queue that takes only so many."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tfmatrix.executors.slurm import reasons
from tfmatrix.executors.slurm.job_queue import JobQueue, pause_after
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.stop import POLL_SECONDS

T = TypeVar("T")
SECONDS_TO_TRUST_A_LIMIT = 300
"""Jobs outside this run may end meanwhile, so after this long Slurm is asked for more again."""


@dataclass(frozen=True)
class Limit:
    name: str
    pattern: str
    """It is found in what sbatch says."""
    advice: str
    lingers_seconds: int = 0
    """How long a job may still count after it has ended."""


LIMITS = (
    Limit("MaxSubmitJobs", "MaxSubmitJob", "Name another `account` or `qos` under [slurm]."),
    Limit(
        "GrpSubmitJobs",
        "GrpSubmitJobs",
        "Let your group's other jobs end, or name another `account` or `qos` under [slurm].",
    ),
    # An ended job counts until MinJobAge has passed, which is 300 seconds by default.
    Limit(
        "MaxJobCount",
        "MaxJobCount|job queue full|temporarily unable to accept job",
        "The whole cluster's queue is full; let it drain.",
        lingers_seconds=600,
    ),
)


class Refused(Exception):
    """sbatch did not take a job. The text is what it said."""


class Admission:
    """Once Slurm refuses a job for a limit, the run keeps no more jobs in the queue than it had then."""

    def __init__(self, context: Context, queue: JobQueue) -> None:
        self._context = context
        self._queue = queue
        self._turn = threading.Lock()
        self._counting = threading.Lock()
        self._queued = 0
        self._room = 0
        self._refused_at = float("-inf")
        self._last_left_at = float("-inf")

    def enter(self, submit: Callable[[], T]) -> T:
        """Call `submit` until Slurm takes the job. The caller must call `leave` when that job has ended."""
        with self._turn:
            while True:
                self._wait_for_room()
                # Counted first, since a job that ends during the refusal makes room too.
                queued = self._queued
                try:
                    job = submit()
                except Refused as refusal:
                    # Ctrl-C reaches sbatch too, which would read as a refusal.
                    self._context.stop.check()
                    self._learn_from(str(refusal), queued)
                else:
                    with self._counting:
                        self._queued += 1
                    return job

    def leave(self) -> None:
        with self._counting:
            self._last_left_at = time.monotonic()
            self._queued -= 1

    def _wait_for_room(self) -> None:
        while self._queued >= self._room and time.monotonic() - self._refused_at < SECONDS_TO_TRUST_A_LIMIT:
            self._context.stop.sleep(POLL_SECONDS)

    def _learn_from(self, refusal: str, queued: int) -> None:
        """Raise the cell's error, unless the end of one of the user's jobs may make room."""
        limit = _limit_in(refusal)
        if limit is None:
            raise CellError(Kind.HOST, _explain(refusal), refusal)
        problem = f"Slurm takes no more jobs ({limit.name})"
        ended_jobs_count = time.monotonic() - self._last_left_at < limit.lingers_seconds
        if queued or ended_jobs_count:
            self._room = max(1, queued)
            self._refused_at = time.monotonic()
            self._context.events.notice(f"{problem}, so the rest wait for this run's to end.")
            return
        other_jobs = self._queue.jobs_of_user()
        if not other_jobs:
            message = f"{problem}, and you have none in the queue to wait for. {limit.advice} Then use --resume."
            raise CellError(Kind.HOST, message, refusal)
        self._context.events.notice(f"{problem}, so this run waits for your other jobs to end.")
        self._wait_for_one_of(other_jobs)

    def _wait_for_one_of(self, jobs: set[str]) -> None:
        started_at = time.monotonic()
        while (waited := time.monotonic() - started_at) < SECONDS_TO_TRUST_A_LIMIT:
            self._context.stop.sleep(pause_after(waited))
            if jobs - self._queue.jobs_of_user():
                self._last_left_at = time.monotonic()
                return


def _limit_in(refusal: str) -> Limit | None:
    for limit in LIMITS:
        if re.search(limit.pattern, refusal):
            return limit
    return None


def _explain(refusal: str) -> str:
    """A site that denies a job which would otherwise stay pending gives that reason on a line of its own."""
    lines = [line.removeprefix("sbatch: error: ") for line in refusal.strip().splitlines()]
    for line in lines:
        reason = reasons.look_up(line)
        if reason and reason.clears is reasons.Clears.NEVER:
            return f"Slurm refuses the job ({line}). {reason.advice}"
    last_lines = "; ".join(lines[-2:])
    return f"Slurm refuses the job ({last_lines}). Check [slurm]."
