"""Whether a job that has not started is worth waiting for."""

import time

from tfmatrix.executors.slurm import reasons
from tfmatrix.executors.slurm.job_queue import JobQueue, JobState
from tfmatrix.executors.slurm.reasons import Clears
from tfmatrix.runtime.context import Context

NO_REASON_YET = "None"
"""Slurm may show this between two rounds of its scheduler, whatever the reason was before."""


class PendingWatch:
    """Follows one job's reasons, and tells the user of those that may need them."""

    def __init__(self, context: Context, queue: JobQueue) -> None:
        self._context = context
        self._queue = queue
        self._words = ""
        self._since = time.monotonic()

    def why_hopeless(self, state: JobState) -> str:
        """Why the job can never start and what to do about it, or nothing if it may yet."""
        if state.reason not in (self._words, NO_REASON_YET):
            self._words = state.reason
            self._since = time.monotonic()
        reason = reasons.look_up(state.reason)
        if not state.is_pending or reason is None:
            return ""
        if time.monotonic() - self._since < reason.grace_seconds:
            return ""
        if reason.clears is Clears.UNLESS_TOO_BIG and self._queue.has_running_job:
            return ""
        advice = reason.advice
        if reason.clears is Clears.NEVER:
            if not state.has_several_partitions:
                return f"It could never start ({state.reason}). {advice}"
            advice = f"That may hold in only one of the partitions {state.partitions}. If it holds in all: {advice}"
        self._context.events.notice(f"Slurm keeps jobs waiting ({state.reason}). {advice}")
        return ""
