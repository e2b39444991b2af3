"""Deriving a run's grid from its records, and writing the reports."""

import dataclasses
import os
import shlex
from pathlib import Path

from tfmatrix.judge.verdict import results_of
from tfmatrix.model.grid import Grid
from tfmatrix.model.plan import Plan
from tfmatrix.report.evidence import RunDetails
from tfmatrix.report.explain import explain
from tfmatrix.report.html import render_html
from tfmatrix.report.junit import render_junit
from tfmatrix.report.layout import Choice
from tfmatrix.report.markdown import render_markdown
from tfmatrix.store import formats
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import to_json, write_atomic


def grid_of(run: Run, interrupted: bool = False, plan: Plan | None = None) -> Grid:
    """Without explanations, which depend on what the grid is merged with and on how commands name its scripts."""
    plan, news = plan or run.plan(), run.news()
    cells = [r for cell in plan.cells for r in results_of(plan, cell, run.attempts(cell.id), run.comparison(cell.id))]
    told = tuple(dataclasses.replace(cell, news=news[cell.id]) if cell.id in news else cell for cell in cells)
    return Grid(plan.name, plan.created, (plan.host,), interrupted, told, shard=plan.shard)


def stored_grid(run: Run) -> Grid:
    """From the records where there are any, since a killed run has those and no grid, or an old one."""
    grid = grid_of(run) if run.has_plan and ((run.folder / "cells").is_dir() or run.grid() is None) else run.grid()
    if not (grid and grid.cells):
        raise UserError(f"{run.folder} holds no cells.", "Name a folder that `tfmatrix run` wrote.")
    return grid


def explained(grid: Grid, targets: dict[str, str] | None = None) -> Grid:
    return dataclasses.replace(grid, explanations=explain(grid.cells, targets))


def targets_of(plan: Plan) -> dict[str, str]:
    """How a command names each scenario."""
    targets = {}
    for name, scenario in plan.scenarios.items():
        path = scenario.entry if plan.matrix.options.project else os.path.relpath(Path(scenario.folder, scenario.entry))
        words = [name] if scenario.bundled else ["-m", scenario.entry] if scenario.kind == "module" else [path]
        project = (
            ["--project", os.path.relpath(scenario.folder)]
            if plan.matrix.options.project and not scenario.bundled
            else []
        )
        targets[name] = shlex.join(
            [*project, *words, *(["--", *plan.matrix.options.args] if plan.matrix.options.args else [])]
        )
    return targets


def render_all(grid: Grid, evidence: RunDetails, choice: Choice, preface: str = "") -> dict[str, str | bytes]:
    return {
        "grid.json": to_json(formats.GRID.document(grid)),
        "junit.xml": render_junit(grid, evidence.log),
        "grid.md": render_markdown(grid, evidence, choice),
        "grid.html": render_html(grid, evidence, choice, preface),
    }


def write_reports(grid: Grid, source: Run, out: Path, choice: Choice = Choice()) -> None:
    bisection = source.bisection()
    for name, content in render_all(
        grid, RunDetails(source, grid.cells), choice, bisection.text if bisection else ""
    ).items():
        write_atomic(out / name, content)


def write_run_reports(run: Run, interrupted: bool = False) -> Grid:
    plan = run.plan()
    grid = explained(grid_of(run, interrupted, plan), targets_of(plan))
    write_reports(grid, run, run.folder)
    return grid
