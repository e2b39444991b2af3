"""Deriving a run's grid from its records, and writing the reports."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfmatrix.judge.verdict import results_of
from tfmatrix.model.grid import Grid
from tfmatrix.model.plan import Plan
from tfmatrix.report.commands import Commands, StoredRequests, rerun_cell_command
from tfmatrix.report.explain import explain
from tfmatrix.report.html import render_html
from tfmatrix.report.junit import render_junit
from tfmatrix.report.layout import Choice
from tfmatrix.report.markdown import render_markdown
from tfmatrix.report.reported_error import account_of, answer_of, with_sightings
from tfmatrix.report.run_details import RunDetails
from tfmatrix.store import formats
from tfmatrix.store.run import GRID_FILE, Run
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import to_json, write_atomic


def grid_of(run: Run, interrupted: bool = False, plan: Plan | None = None) -> Grid:
    """The grid has no explanations yet: they depend on what it is merged with, and on how commands name its scripts."""
    if plan is None:
        plan = run.plan()
    news = run.news()
    results = []
    for cell in plan.cells:
        attempts = run.attempts(cell.id)
        comparison = run.comparison(cell.id)
        for result in results_of(plan, cell, attempts, comparison):
            if result.id in news:
                result = dataclasses.replace(result, news=news[result.id])
            results.append(result)
    grid = Grid(plan.name, plan.created, (plan.host,), interrupted, tuple(results), shard=plan.shard)
    return with_sightings(grid, run, plan.matrix.issue)


def stored_grid(run: Run) -> Grid:
    grid = _freshest_grid(run)
    if grid is None or not grid.cells:
        raise UserError(f"{run.folder} holds no cells.", "Name a folder that `tfmatrix run` wrote.")
    return grid


def _freshest_grid(run: Run) -> Grid | None:
    """The records come first, since a killed run has those and no grid, or an old one."""
    has_records = (run.folder / "cells").is_dir()
    if run.has_plan and has_records:
        return grid_of(run)
    grid = run.grid()
    if run.has_plan and grid is None:
        return grid_of(run)
    return grid


def explained(grid: Grid, runs: Sequence[Run], bundles: Mapping[Path, str] | None = None) -> Grid:
    """`runs` are those behind the grid. `bundles` names the zip of each one's folder that is a bundle's."""
    plans: dict[str, Plan] = {}
    names: dict[str, str] = {}
    for run in runs:
        if not run.has_plan:
            continue
        keys = [str(run.folder.resolve())]
        if len(runs) == 1:  # Only the results of a merged grid name their run.
            keys.append("")
        plans |= dict.fromkeys(keys, plan_of(run))
        if bundles and run.folder in bundles:
            names |= dict.fromkeys(keys, bundles[run.folder])
    return dataclasses.replace(grid, explanations=explain(grid.cells, StoredRequests(plans, names)))


def plan_of(run: Run) -> Plan:
    """The first release marked a bisection's folder only by the answer in it."""
    plan = run.plan()
    return dataclasses.replace(plan, holds_probes=plan.holds_probes or run.bisection() is not None)


def render_all(grid: Grid, details: RunDetails, choice: Choice, preface: str = "") -> dict[str, str | bytes]:
    """Each report, under the name of its file."""
    if grid.issue and not preface:
        preface = "\n".join([*account_of(grid.issue), "", *answer_of(grid)])
    return {
        GRID_FILE: to_json(formats.GRID.document(grid)),
        "junit.xml": render_junit(grid, details.log),
        "grid.md": render_markdown(grid, details, choice, preface),
        "grid.html": render_html(grid, details, choice, preface),
    }


def preface_of(run: Run, bundle: str = "") -> str:
    """The answer of a bisection or of `why`, which the reports show above the grid. Other runs have none."""
    if answer := run.why():
        if not bundle or not answer.workarounds:
            return answer.text
        return answer.text.replace(answer.command, rerun_cell_command(bundle, answer.workarounds[0].cell))
    bisection = run.bisection()
    if bisection is None:
        return ""
    if not bundle or bisection.question is None:
        return bisection.text
    # Whoever reads a bundle has the zip, and not the reporter's own files.
    commands = Commands(run.plan(), bisection.scenario, bundle)
    text = bisection.text.replace(bisection.command, commands.bisect(bisection.question))
    if bisection.suggestion:
        text = text.replace(bisection.suggestion, commands.run(bisection.scan, bisection.scan_reference))
    return text


def write_reports(grid: Grid, source: Run, out: Path, choice: Choice = Choice()) -> None:
    details = RunDetails(source, grid.cells)
    reports = render_all(grid, details, choice, preface_of(source))
    for name, content in reports.items():
        write_atomic(out / name, content)


def write_run_reports(run: Run, interrupted: bool = False) -> Grid:
    plan = run.plan()
    grid = grid_of(run, interrupted, plan)
    grid = explained(grid, [run])
    write_reports(grid, run, run.folder)
    return grid
