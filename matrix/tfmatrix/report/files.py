"""Deriving a run's grid from its records, and writing the reports."""

import dataclasses
import os
import shlex
from pathlib import Path

from tfmatrix.files import to_json, write_atomic
from tfmatrix.judge.verdict import results_of
from tfmatrix.model.grid import Grid
from tfmatrix.model.plan import Plan
from tfmatrix.report.evidence import Evidence
from tfmatrix.report.explain import explain
from tfmatrix.report.html import render_html
from tfmatrix.report.junit import render_junit
from tfmatrix.report.layout import Choice
from tfmatrix.report.markdown import render_markdown
from tfmatrix.store import Run


def grid_of(run: Run, interrupted: bool = False) -> Grid:
    """Without explanations, which depend on what the grid is merged with and on how commands name its scripts."""
    plan = run.plan()
    cells = [r for cell in plan.cells for r in results_of(plan, cell, run.attempts(cell.id), run.comparison(cell.id))]
    name = plan.matrix.name or ", ".join(plan.scenarios)
    return Grid(name=name, created=plan.created, hosts=(plan.host,), interrupted=interrupted, cells=tuple(cells))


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


def render_all(grid: Grid, evidence: Evidence, choice: Choice, preface: str = "") -> dict[str, str | bytes]:
    return {
        "grid.json": to_json(grid),
        "junit.xml": render_junit(grid, evidence.log),
        "grid.md": render_markdown(grid, evidence, choice),
        "grid.html": render_html(grid, evidence, choice, preface),
    }


def write_reports(grid: Grid, source: Run, out: Path, choice: Choice = Choice()) -> None:
    bisection = source.bisection()
    for name, content in render_all(
        grid, Evidence(source, grid.cells), choice, bisection.text if bisection else ""
    ).items():
        write_atomic(out / name, content)


def write_run_reports(run: Run, interrupted: bool = False) -> Grid:
    grid = explained(grid_of(run, interrupted), targets_of(run.plan()))
    write_reports(grid, run, run.folder)
    return grid
