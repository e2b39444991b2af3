"""Attempts as Slurm jobs, one each. This host builds the environments and keeps the records; a node only runs."""

import contextlib
import dataclasses
import functools
import math
import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from tfmatrix.executors import node
from tfmatrix.executors.attempts import Attempts
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.model.attempt import Attempt, Role
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.events import Notice
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import digest, remove_tree

UNTYPED = "any"
"""Stands for the type on a cluster whose GPUs have none."""
MOST_JOBS = 50
POLL_SECONDS = (1, 30)
"""squeue is asked this often: the first just after a change, the second when nothing has changed for long."""
SILENT_SECONDS = 900
RESULT_SECONDS = 60
"""A shared file system may show a finished job's files this much later."""
SPARE_MINUTES = 10
ENDED = (
    "COMPLETED",
    "FAILED",
    "CANCELLED",
    "TIMEOUT",
    "PREEMPTED",
    "NODE_FAIL",
    "BOOT_FAIL",
    "OUT_OF_MEMORY",
    "DEADLINE",
)
WOULD_RECUR = {
    "TIMEOUT": "It reached its time limit; raise `time` under [slurm].",
    "OUT_OF_MEMORY": "It took more memory than it was given; raise `memory` under [slurm].",
}
NEVER_STARTS = {
    "PartitionTimeLimit": "`time`",
    "PartitionNodeLimit": "`partition`",
    "PartitionConfig": "`cpus`, `memory` and `gpus`",
    "BadConstraints": "`constraint`",
}


class Lost(Exception):
    def __init__(self, job: str, state: str, advice: str = "", log: str = "") -> None:
        super().__init__(f"Slurm job {job} ended as {state}")
        self.advice = advice
        self.log = log


def check_cluster(out: Path) -> None:
    if missing := [name for name in ("sbatch", "srun", "squeue", "scancel") if not shutil.which(name)]:
        raise UserError(f"--slurm needs {missing[0]}, which is not on the PATH.", "Run this on a login node.")
    if any(sign in str(out.resolve()) for sign in "%\\'\n"):
        raise UserError(f"Slurm cannot write its logs under {out.resolve()}.", "Name an --out without %, \\ or '.")


class Submitter:
    def __init__(self, attempts: Attempts, plan: Plan) -> None:
        self.attempts = attempts
        self.context = attempts.context
        self.cluster = plan.matrix.slurm
        self.folder = attempts.run.folder.resolve() / "slurm"
        self.name = f"tfmatrix-{digest(str(self.folder), length=8)}"
        self._own = (f"--name={self.name}", f"--user={os.getuid()}")
        self._states: dict[str, tuple[str, str]] = {}
        self._asked = self._answered = self._changed = time.monotonic()
        self._guard, self._submitting = threading.Lock(), threading.Lock()
        self.cancel()  # a runner that was killed may have left jobs for this folder

    def cancel(self) -> None:
        with self._submitting:
            if _slurm("scancel", *self._own) is None:
                self.context.events.notice(
                    f"Slurm does not answer. To cancel this run's jobs: scancel --name {self.name}"
                )

    def make(self, cell: Cell, ready: HeldEnvironment, number: int, role: Role) -> Attempt:
        try:
            self.attempts.set_up(cell, ready)  # here, where the network is
            return self._retrying(cell, ready, number, role)
        except CellError as error:
            return self.attempts.refuse(cell, number, error, ready.labels, role)

    def _retrying(self, cell: Cell, ready: HeldEnvironment, number: int, role: Role) -> Attempt:
        run, tries = self.attempts.run, 0
        while True:
            tries += 1
            order = node.Order(run.folder.resolve(), self.context.cache.root, cell, ready.environment, number, role)
            try:
                attempt, made = self._await(self._submit(order), cell)
            except Lost as lost:
                if lost.advice or tries > self.cluster.retries:
                    advice = lost.advice or f"That was try {tries} of {tries}; --resume tries again."
                    raise CellError("host", f"{lost}. {advice}", lost.log) from None
                self.context.events.emit(Notice(f"{lost}, so {cell.id} is submitted again."))
                continue
            made.replace(run.begin_attempt(cell.id, number))
            run.save_attempt(attempt)
            return attempt

    def _submit(self, order: node.Order) -> Any:
        import submitit  # it takes a while, and only --slurm needs it

        cluster, options, cell = self.cluster, self.attempts.options, order.cell
        memory = cluster.memory or (options.memory and f"{units.parse_size(options.memory) // 2**20 + 1024}M")
        is_timed = self.attempts.needs_quiet(cell, order.role)
        parameters = {
            "partition": (cell.on_gpu and cluster.gpu_partition) or cluster.partition,
            "time": cluster.time or math.ceil(options.timeout / 60) + SPARE_MINUTES,
            "account": cluster.account,
            "qos": cluster.qos,
            "constraint": cluster.constraint,
            "cpus-per-task": cluster.cpus,
            "mem": memory and f"{math.ceil(units.parse_size(memory) / 2**20)}M",
            "gres": cell.on_gpu and ("gpu:1" if cell.axes["gpu"] == UNTYPED else f"gpu:{cell.axes['gpu']}:1"),
            "exclusive": is_timed,
            "no-requeue": True,
        }
        with self._submitting:
            self.context.stop.check()
            # One folder for all, since Slurm makes none for a log. -P keeps the user's files off the import path.
            executor = submitit.SlurmExecutor(self.folder, python=f"{shlex.quote(sys.executable)} -P")
            executor.update_parameters(
                job_name=self.name,
                wckey=None,
                use_srun=False,  # without a step, Slurm's warning of the time limit reaches no cell
                stderr_to_stdout=True,
                additional_parameters={key: value for key, value in parameters.items() if value},
            )
            try:
                job = executor.submit(functools.partial(node.work, dataclasses.replace(order, alone=is_timed)))
            except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
                said = str(error).strip().rpartition("\n")[2]
                raise CellError("host", f"Slurm refuses the job ({said}). Check [slurm].", str(error)) from None
        self._changed = time.monotonic()
        return job

    def _await(self, job: Any, cell: Cell) -> tuple[Attempt, Path]:
        """Only a job that Slurm did not end counts. Its signals reach the script too, which would read as a crash."""
        submitted = time.monotonic()
        with self.context.events.activity(f"Job {job.job_id}: {cell.id}", announce=False) as show:
            while True:
                self.context.stop.sleep(0.25)
                state, reason = self._state(job, submitted)
                show(detail=f"{state.lower()} ({reason})" if state == "PENDING" else state.lower())
                if reason in NEVER_STARTS and state == "PENDING":
                    job.cancel(check=False)
                    advice = f"It could never start ({reason}); check {NEVER_STARTS[reason]} under [slurm]."
                    raise Lost(job.job_id, "CANCELLED", advice)
                if state in (*ENDED, "FORGOTTEN"):
                    break
            deadline = time.monotonic() + (RESULT_SECONDS if state in ("COMPLETED", "FORGOTTEN") else 0)
            while time.monotonic() < deadline and not job.paths.result_pickle.exists():
                self.context.stop.sleep(1)
        if state in ("COMPLETED", "FORGOTTEN") and job.paths.result_pickle.exists():
            outcome, attempt = job._get_outcome_and_result()  # job.result() would ask sacct, which not every site has
            if outcome == "success" and attempt:
                return attempt, node.folder_of(self.folder.parent, job.job_id)
            state = "interrupted"
        remove_tree(node.folder_of(self.folder.parent, job.job_id))
        if state == "FAILED" and not job.paths.stdout.exists():
            raise Lost(
                job.job_id, state, "It wrote no log. The nodes must see this run's folder, the cache and Python."
            )
        log = job.paths.stdout.read_text(errors="replace") if job.paths.stdout.exists() else ""
        raise Lost(job.job_id, state, WOULD_RECUR.get(state, ""), log)

    def _state(self, job: Any, submitted: float) -> tuple[str, str]:
        """From one squeue for all the jobs. submitit's own watcher needs the accounting database."""
        with self._guard:
            now = time.monotonic()
            has_news = job.paths.result_pickle.exists()
            pause = (
                POLL_SECONDS[0] if has_news else min(max(POLL_SECONDS[0], (now - self._changed) / 10), POLL_SECONDS[1])
            )
            if now - self._asked >= pause:
                self._asked = now
                if (
                    text := _slurm("squeue", *self._own, "--noheader", "--states=all", "--format=%i|%T|%r")
                ) is not None:
                    rows = (line.split("|", 2) for line in text.splitlines() if line.count("|") >= 2)
                    states = {row[0]: (row[1], row[2]) for row in rows}
                    self._changed = self._changed if states == self._states else now
                    self._states, self._answered = states, now
            if now - max(self._answered, submitted) > SILENT_SECONDS:
                raise CellError("host", f"Slurm has not answered for {units.duration(SILENT_SECONDS)}.")
            return self._states.get(job.job_id, ("FORGOTTEN" if self._answered > submitted else "SUBMITTED", ""))


def _slurm(*command: str) -> str | None:
    """Not through the context: cancelling must work after an interruption, and out of reach of a second Ctrl-C."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, env=env, capture_output=True, errors="replace", timeout=60, check=True, start_new_session=True
        ).stdout
    return None
