"""A whole run: claim its folder, evaluate its cells, and write its reports whatever happens."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from tfmatrix.engine.environments import Environments
from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.executors.slurm import check_cluster
from tfmatrix.model.grid import Grid
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Plan
from tfmatrix.report.files import write_run_reports
from tfmatrix.sources.index import Index
from tfmatrix.store.names import new_folder
from tfmatrix.store.run import MARK, Run
from tfmatrix.util.errors import Cancelled, UserError
from tfmatrix.util.file_locks import try_lock

FREE_TO_CHANGE = ("jobs", "only", "keep", "repeat", "backend", "gpus", "warm")
"""Options that `--resume` may change, since no finished attempt depends on them."""


def check_folder(out: Path | None, resume: bool) -> None:
    if resume and out is None:
        raise UserError("--resume needs the run's folder.", "Add --out FOLDER.")
    if out and out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file.", "Name a folder with --out.")
    if out and Run(out).has_plan and not resume:
        raise UserError(f"{out} already holds a run.", "Add --resume to finish it, or name another folder.")
    if out and out.is_dir() and not (out / MARK).exists() and not Run(out).has_plan:
        ours = ("grid.json", "grid.html", "grid.md", "junit.xml", "scripts", "cells", "environments")
        if taken := [name for name in ours if (out / name).exists()]:
            raise UserError(f"A run would overwrite {out / taken[0]}.", "Name a new or empty folder with --out.")


@contextlib.contextmanager
def opened(index: Index, plan: Plan, out: Path | None, earlier: Run | None = None) -> Iterator[Evaluator]:
    """An evaluator for a new run, or for the one that `out` already holds. `earlier` gives it scripts and locks."""
    if plan.matrix.submit:
        check_cluster(out or Path())
    with contextlib.closing(Environments(index, plan)) as environments:
        run = Run(out or new_folder(plan.matrix.name or next(iter(plan.scenarios))))
        try:
            run.folder.mkdir(parents=True, exist_ok=True)
            mark = (run.folder / MARK).open("a")
        except OSError as error:
            raise UserError(f"Cannot write in {run.folder}: {error.strerror}.", "Name another --out.") from None
        with mark:
            if not try_lock(mark.fileno()):
                raise UserError(f"Another run is writing in {run.folder}.", "Wait for it, or name another.")
            for partial in run.folder.glob(".*.partial"):  # a killed run was writing these
                partial.unlink()
            plan = dataclasses.replace(plan, backend=environments.backends.default.name)
            if run.has_plan:
                plan = _resumed(run.plan(), plan, run.folder)
            for scenario in plan.scenarios.values():
                run.save_scripts(scenario, earlier.script_folder(scenario) if earlier else Path(scenario.folder))
            for key in plan.environments:
                if earlier and (lock := earlier.lock(key)):
                    run.save_lock(key, lock)
            run.save_plan(plan)
            with contextlib.closing(Evaluator(environments, run, plan)) as evaluator:
                yield evaluator


def run_plan(index: Index, plan: Plan, out: Path | None, earlier: Run | None = None) -> tuple[Run, Grid]:
    with opened(index, plan, out, earlier) as evaluator:
        try:
            with contextlib.suppress(Cancelled):
                evaluator.run_plan()
        finally:
            grid = write_run_reports(evaluator.run, index.context.stop.is_set())
    return evaluator.run, grid


def _resumed(old: Plan, new: Plan, folder: Path) -> Plan:
    """Finished attempts are kept only if they were of the same scripts, judged by the same rules."""
    fresh = "Put that back, or start a new run in another folder."
    for name, scenario in new.scenarios.items():
        before = old.scenarios[name].sources if name in old.scenarios else scenario.sources
        if changed := sorted({path for path, _ in before.items() ^ scenario.sources.items()}):
            raise UserError(f"{changed[0]} has changed since the run in {folder} began.", fresh)
    for field in dataclasses.fields(Options):
        before, now = (getattr(plan.matrix.options, field.name) for plan in (old, new))
        if before != now and field.name not in FREE_TO_CHANGE:
            raise UserError(f"The run in {folder} had {field.name} = {before!r}, not {now!r}.", fresh)
    if old.backend != new.backend:
        raise UserError(f"The run in {folder} used the {old.backend} backend.", f"Add --backend {old.backend}.")
    kept = {cell.id: cell for cell in old.cells if not cell.skip}
    for cell in new.cells:
        if cell.id in kept and not cell.skip:
            then, now = old.environments[kept[cell.id].environment], new.environments[cell.environment]
            if dataclasses.replace(then, as_of=now.as_of) != now:
                raise UserError(f"The requirements have changed since the run in {folder} began.", fresh)
    cells = {cell.id: cell for cell in (*old.cells, *new.cells)} | kept
    return dataclasses.replace(
        new,
        scenarios=old.scenarios | new.scenarios,
        environments=old.environments | new.environments,
        cells=tuple(cells.values()),
        created=old.created,
        shard=new.shard if new.shard == old.shard else None,
    )
