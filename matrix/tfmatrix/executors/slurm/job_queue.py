"""One run's jobs in Slurm's queue.

One `squeue` serves for all of them. submitit's own watcher needs the accounting database, which not every site has.
"""

import os
import shutil
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.util import units
from tfmatrix.util.errors import UserError

SHORTEST_PAUSE = 1
LONGEST_PAUSE = 30
"""squeue is asked after the shortest pause when something has just changed, and ever less often while nothing does."""
SILENT_SECONDS = 900
SUBMITTED = "SUBMITTED"
"""The state of a job that squeue has not been asked about yet."""
FORGOTTEN = "FORGOTTEN"
"""The state of a job that squeue no longer lists."""


@dataclass(frozen=True)
class JobState:
    name: str
    reason: str = ""

    @property
    def is_pending(self) -> bool:
        return self.name == "PENDING"

    def describe(self) -> str:
        if self.is_pending:
            return f"pending ({self.reason})"
        return self.name.lower()


def check_cluster(out: Path) -> None:
    for program in ("sbatch", "srun", "squeue", "scancel"):
        if not shutil.which(program):
            raise UserError(f"--slurm needs {program}, which is not on the PATH.", "Run this on a login node.")
    folder = str(out.resolve())
    if any(sign in folder for sign in "%\\'\n"):
        raise UserError(f"Slurm cannot write its logs under {folder}.", "Name an --out without %, \\ or '.")


class JobQueue:
    def __init__(self, job_name: str) -> None:
        self._own_jobs = (f"--name={job_name}", f"--user={os.getuid()}")
        self._states: dict[str, JobState] = {}
        self._guard = threading.Lock()
        now = time.monotonic()
        self._asked_at = now
        self._answered_at = now
        self._changed_at = now

    def cancel_all(self) -> bool:
        """False if Slurm does not answer."""
        return _run("scancel", *self._own_jobs) is not None

    def expect_change(self) -> None:
        self._changed_at = time.monotonic()

    def state(self, job: str, submitted_at: float, has_result: bool) -> JobState:
        with self._guard:
            now = time.monotonic()
            if now - self._asked_at >= self._pause(now, has_result):
                self._ask(now)
            if now - max(self._answered_at, submitted_at) > SILENT_SECONDS:
                raise CellError(Kind.HOST, f"Slurm has not answered for {units.duration(SILENT_SECONDS)}.")
            if job in self._states:
                return self._states[job]
            if self._answered_at > submitted_at:
                return JobState(FORGOTTEN)
            return JobState(SUBMITTED)

    def _pause(self, now: float, has_result: bool) -> float:
        if has_result:
            return SHORTEST_PAUSE
        unchanged_for = now - self._changed_at
        return min(max(SHORTEST_PAUSE, unchanged_for / 10), LONGEST_PAUSE)

    def _ask(self, now: float) -> None:
        self._asked_at = now
        listing = _run("squeue", *self._own_jobs, "--noheader", "--states=all", "--format=%i|%T|%r")
        if listing is None:
            return
        states = _parse(listing)
        if states != self._states:
            self._changed_at = now
        self._states = states
        self._answered_at = now


def _parse(listing: str) -> dict[str, JobState]:
    states = {}
    for line in listing.splitlines():
        if line.count("|") >= 2:
            job, name, reason = line.split("|", 2)
            states[job] = JobState(name, reason)
    return states


def _run(*command: str) -> str | None:
    """What the command printed, or None if it failed.

    It ignores the request to stop and has its own session, because cancelling must work after an interruption, and
    out of reach of a second Ctrl-C.
    """
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(
            command, env=env, capture_output=True, errors="replace", timeout=60, check=True, start_new_session=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout
