"""Submitting a job for each attempt, waiting for it, and submitting it again if Slurm loses it."""

import functools
import shlex
import sys
import threading
import time
from pathlib import Path
from typing import Any

from tfmatrix.executors.base import Assignment, needs_quiet
from tfmatrix.executors.refusals import refuse
from tfmatrix.executors.slurm import node
from tfmatrix.executors.slurm.admission import Admission, Refused
from tfmatrix.executors.slurm.job_queue import FORGOTTEN, JobQueue
from tfmatrix.executors.slurm.pending import PendingWatch
from tfmatrix.executors.slurm.resources import sbatch_options
from tfmatrix.executors.working_files import WorkingFiles
from tfmatrix.model.attempt import Attempt
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.events import Notice
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.runtime.context import Context
from tfmatrix.store.run import Run
from tfmatrix.util.files import digest, remove_tree

Job = Any
"""submitit's, which is imported late because that takes a while, and only --slurm needs it."""

RESULT_SECONDS = 60
"""A shared file system may show a finished job's files this much later."""
ENDED_BY_ITSELF = ("COMPLETED", FORGOTTEN)
ENDED_BADLY = ("FAILED", "CANCELLED", "TIMEOUT", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "DEADLINE")
WOULD_RECUR = {
    "TIMEOUT": "It reached its time limit; raise `time` under [slurm].",
    "OUT_OF_MEMORY": "It took more memory than it was given; raise `memory` under [slurm].",
}


class Lost(Exception):
    """A job ended without an attempt. It has `advice` if another job would end in the same way."""

    def __init__(self, job: str, state: str, advice: str = "", log: str = "") -> None:
        super().__init__(f"Slurm job {job} ended as {state}")
        self.advice = advice
        self.log = log


class SlurmExecutor:
    def __init__(self, context: Context, run: Run, plan: Plan) -> None:
        self._context = context
        self._run = run
        self._plan = plan
        self._files = WorkingFiles(context, run, plan)
        self._run_folder = run.folder.resolve()
        # All the jobs share one folder, since Slurm makes none for a log.
        self._jobs_folder = self._run_folder / "slurm"
        self._job_name = f"tfmatrix-{digest(str(self._jobs_folder), length=8)}"
        self._queue = JobQueue(self._job_name)
        self._admission = Admission(context, self._queue)
        self._submitting = threading.Lock()
        # A runner that was killed may have left jobs for this folder.
        self._cancel_jobs()

    def make(self, assignment: Assignment) -> Attempt:
        try:
            # This runs `--setup` here, where the network is. The node finds its files in the cache.
            self._files.overlays(assignment.cell, assignment.held)
            return self._make_with_retries(assignment)
        except CellError as error:
            folder = self._run.begin_attempt(assignment.cell.id, assignment.number)
            return refuse(assignment, error, folder)

    def close(self) -> None:
        self._cancel_jobs()

    def _cancel_jobs(self) -> None:
        with self._submitting:
            if not self._queue.cancel_all():
                advice = f"To cancel this run's jobs: scancel --name {self._job_name}"
                self._context.events.notice(f"Slurm does not answer. {advice}")

    def _make_with_retries(self, assignment: Assignment) -> Attempt:
        tries = 1
        while True:
            try:
                return self._make_in_one_job(assignment)
            except Lost as lost:
                advice = lost.advice
                if not advice and tries > self._plan.matrix.slurm.retries:
                    advice = f"That was try {tries} of {tries}; --resume tries again."
                if advice:
                    raise CellError(Kind.HOST, f"{lost}. {advice}", lost.log) from None
                self._context.events.emit(Notice(f"{lost}, so {assignment.cell.id} is submitted again."))
            tries += 1

    def _make_in_one_job(self, assignment: Assignment) -> Attempt:
        """Only a job that Slurm did not end counts. Its signals reach the script too, which would read as a crash."""
        job = self._admission.enter(functools.partial(self._submit, assignment))
        try:
            state = self._wait_for(job, assignment.cell)
        finally:
            self._admission.leave()
        if state in ENDED_BY_ITSELF and job.paths.result_pickle.exists():
            # job.result() would ask sacct, which not every site has.
            outcome, result = job._get_outcome_and_result()
            if outcome == "success" and isinstance(result, Attempt):
                folder = self._run.begin_attempt(assignment.cell.id, assignment.number)
                self._folder_of(job).replace(folder)
                return result
            state = "interrupted"
        remove_tree(self._folder_of(job))
        raise _loss_of(job, state)

    def _folder_of(self, job: Job) -> Path:
        return node.folder_of(self._run_folder, job.job_id)

    def _submit(self, assignment: Assignment) -> Job:
        import submitit

        order = node.Order(
            run=self._run_folder,
            cache=self._context.cache.root,
            cell=assignment.cell,
            backend=assignment.held.backend.name,
            environment=assignment.held.environment,
            number=assignment.number,
            role=assignment.role,
            alone=needs_quiet(self._plan, assignment),
        )
        # -P keeps the user's files off the import path.
        python = f"{shlex.quote(sys.executable)} -P"
        with self._submitting:
            self._context.stop.check()
            submitter = submitit.SlurmExecutor(self._jobs_folder, python=python)
            submitter.update_parameters(
                job_name=self._job_name,
                wckey=None,
                use_srun=False,  # Without a step, Slurm's warning of the time limit reaches no cell.
                stderr_to_stdout=True,
                additional_parameters=sbatch_options(self._plan.matrix, order.cell, order.alone),
            )
            try:
                job = submitter.submit(functools.partial(node.work, order))
            except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
                raise Refused(str(error)) from None
        self._queue.expect_change()
        return job

    def _wait_for(self, job: Job, cell: Cell) -> str:
        """The state in which the job ended."""
        submitted_at = time.monotonic()
        pending = PendingWatch(self._context, self._queue)
        with self._context.events.activity(f"Job {job.job_id}: {cell.id}", announce=False) as show:
            while True:
                self._context.stop.sleep(0.25)
                state = self._queue.state(job.job_id, submitted_at, has_result=job.paths.result_pickle.exists())
                show(detail=state.describe())
                if advice := pending.why_hopeless(state):
                    job.cancel(check=False)
                    raise Lost(job.job_id, "CANCELLED", advice)
                if state.name in ENDED_BADLY:
                    return state.name
                if state.name in ENDED_BY_ITSELF:
                    self._wait_for_result(job)
                    return state.name

    def _wait_for_result(self, job: Job) -> None:
        deadline = time.monotonic() + RESULT_SECONDS
        while time.monotonic() < deadline and not job.paths.result_pickle.exists():
            self._context.stop.sleep(1)


def _loss_of(job: Job, state: str) -> Lost:
    advice = WOULD_RECUR.get(state, "")
    if job.paths.stdout.exists():
        return Lost(job.job_id, state, advice, job.paths.stdout.read_text(errors="replace"))
    if state == "FAILED":
        advice = "It wrote no log. The nodes must see this run's folder, the cache and Python."
    return Lost(job.job_id, state, advice)
