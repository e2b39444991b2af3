"""A whole run: claim its folder, evaluate its cells, and write its reports whatever happens."""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfmatrix.engine.environments import Environments
from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.engine.resuming import resumed_plan
from tfmatrix.executors.slurm.executor import SlurmExecutor
from tfmatrix.executors.slurm.job_queue import check_cluster
from tfmatrix.model.grid import Grid
from tfmatrix.model.plan import Plan
from tfmatrix.model.revisions import REVISION_AXIS
from tfmatrix.report.files import write_run_reports
from tfmatrix.sources.index import Index
from tfmatrix.store.names import new_folder
from tfmatrix.store.run import MARK, Run
from tfmatrix.util.errors import Cancelled, UserError
from tfmatrix.util.file_locks import try_lock

WRITTEN_BY_A_RUN = ("grid.json", "grid.html", "grid.md", "junit.xml", "scripts", "cells", "environments")


def check_folder(out: Path | None, resume: bool) -> None:
    """Refuse an `--out` in which a run would destroy something."""
    if out is None:
        if resume:
            raise UserError("--resume needs the run's folder.", "Add --out FOLDER.")
        return
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file.", "Name a folder with --out.")
    holds_a_run = Run(out).has_plan
    if holds_a_run and not resume:
        raise UserError(f"{out} already holds a run.", "Add --resume to finish it, or name another folder.")
    if holds_a_run or (out / MARK).exists():
        return
    for name in WRITTEN_BY_A_RUN:
        if (out / name).exists():
            raise UserError(f"A run would overwrite {out / name}.", "Name a new or empty folder with --out.")


def run_plan(index: Index, plan: Plan, out: Path | None, earlier: Run | None = None) -> tuple[Run, Grid]:
    with opened(index, plan, out, earlier) as evaluator:
        try:
            with contextlib.suppress(Cancelled):
                evaluator.run_plan()
        finally:
            grid = write_run_reports(evaluator.run, index.context.stop.is_set())
    return evaluator.run, grid


@contextlib.contextmanager
def opened(index: Index, plan: Plan, out: Path | None, earlier: Run | None = None) -> Iterator[Evaluator]:
    """An evaluator for a new run, or for the one that `out` already holds. `earlier` gives it scripts and locks."""
    if plan.matrix.submit:
        check_cluster(out or Path())
    with contextlib.ExitStack() as stack:
        environments = stack.enter_context(contextlib.closing(Environments(index, plan)))
        run = Run(out or _new_folder_for(plan))
        stack.enter_context(_claimed(run.folder))

        plan = dataclasses.replace(plan, backend=environments.backends.default.name)
        if run.has_plan:
            plan = resumed_plan(run.plan(), plan, run.folder)
        _save_inputs(run, plan, earlier)

        executor = None
        if plan.matrix.submit:
            executor = SlurmExecutor(index.context, run, plan)
        yield stack.enter_context(contextlib.closing(Evaluator(environments, run, plan, executor)))


def _new_folder_for(plan: Plan) -> Path:
    if plan.matrix.name:
        return new_folder(plan.matrix.name)
    first_scenario = next(iter(plan.scenarios))
    return new_folder(first_scenario)


@contextlib.contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Keep every other run out of the folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        mark = (folder / MARK).open("a")
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}.", "Name another --out.") from None
    with mark:
        if not try_lock(mark.fileno()):
            raise UserError(f"Another run is writing in {folder}.", "Wait for it, or name another.")
        # A run that was killed may have been writing these.
        for partial in folder.glob(".*.partial"):
            partial.unlink()
        yield


def _save_inputs(run: Run, plan: Plan, earlier: Run | None) -> None:
    """The plan is saved last, because a folder that has one counts as a run."""
    for scenario in plan.scenarios.values():
        origin = Path(scenario.folder)
        if earlier:
            origin = earlier.script_folder(scenario)
        run.save_scripts(scenario, origin)
    if earlier:
        for key in plan.environments:
            lock = earlier.lock(key)
            if lock:
                run.save_lock(key, lock)
    if earlier and not plan.matrix.untrusted:
        for name in {cell.axes[REVISION_AXIS] for cell in plan.cells if REVISION_AXIS in cell.axes}:
            if earlier.revision_folder(name).is_dir():
                shutil.copytree(
                    earlier.revision_folder(name), run.revision_folder(name), symlinks=True, dirs_exist_ok=True
                )
    if earlier and plan.is_a_night:
        for cell in plan.cells:
            baseline = earlier.baseline(cell.id)
            if baseline:
                run.save_baseline(cell.id, baseline, earlier.baseline_folder(cell.id))
    run.save_plan(plan)
