"""Deriving a run's grid from its records, and writing the reports."""

from tfmatrix.files import write_atomic, write_json
from tfmatrix.judge.verdict import results_of
from tfmatrix.model.grid import Grid
from tfmatrix.report.junit import render_junit
from tfmatrix.store import Run


def grid_of(run: Run, interrupted: bool = False) -> Grid:
    plan = run.plan()
    cells = [r for cell in plan.cells for r in results_of(plan, cell, run.attempts(cell.id), run.comparison(cell.id))]
    name = plan.matrix.name or ", ".join(plan.scenarios)
    return Grid(name=name, created=plan.created, hosts=(plan.host,), interrupted=interrupted, cells=tuple(cells))


def write_run_reports(run: Run, interrupted: bool = False) -> Grid:
    grid = grid_of(run, interrupted)
    write_json(run.folder / "grid.json", grid)
    write_atomic(run.folder / "junit.xml", render_junit(grid, lambda r, limit: run.text(r.folder, "output.log", limit)))
    return grid
