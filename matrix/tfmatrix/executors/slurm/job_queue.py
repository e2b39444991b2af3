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
NOT_STARTED = ("PENDING", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT")


@dataclass(frozen=True)
class JobState:
    name: str
    partitions: str = ""
    reason: str = ""

    @property
    def is_pending(self) -> bool:
        return self.name in NOT_STARTED

    @property
    def has_several_partitions(self) -> bool:
        """Such a job's reason is that of whichever partition the scheduler tried last."""
        return "," in self.partitions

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
        self._user = f"--user={os.getuid()}"
        self._own_jobs = (f"--name={job_name}", self._user)
        self._states: dict[str, JobState] = {}
        self._guard = threading.Lock()
        now = time.monotonic()
        self._asked_at = now
        self._answered_at = now
        self._changed_at = now

    def cancel_all(self) -> bool:
        """False if Slurm does not answer."""
        return _run("scancel", *self._own_jobs) is not None

    @property
    def has_running_job(self) -> bool:
        return any(state.name == "RUNNING" for state in self._states.values())

    def jobs_of_user(self) -> set[str]:
        """The user's unfinished jobs in any run or none, apart from one that the runner itself is in."""
        listing = _run("squeue", self._user, "--all", "--noheader", "--format=%A") or ""
        return set(listing.split()) - {os.environ.get("SLURM_JOB_ID", "")}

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
        return pause_after(now - self._changed_at)

    def _ask(self, now: float) -> None:
        self._asked_at = now
        # Without --all, the jobs of a hidden partition are left out, and would seem to be lost.
        listing = _run("squeue", *self._own_jobs, "--all", "--noheader", "--states=all", "--format=%i|%T|%P|%r")
        if listing is None:
            return
        states = _parse(listing)
        if states != self._states:
            self._changed_at = now
        self._states = states
        self._answered_at = now


def pause_after(unchanged_seconds: float) -> float:
    return min(max(SHORTEST_PAUSE, unchanged_seconds / 10), LONGEST_PAUSE)


def _parse(listing: str) -> dict[str, JobState]:
    states = {}
    for line in listing.splitlines():
        if line.count("|") >= 3:
            job, name, partitions, reason = line.split("|", 3)
            states[job] = JobState(name, partitions, reason)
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
