"""Showing what a run would do, without building anything."""

import dataclasses
from dataclasses import dataclass

from tfmatrix.judge.verdict import planned
from tfmatrix.model.grid import Grid
from tfmatrix.model.plan import Plan
from tfmatrix.resolve.estimate import estimate_download
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.workflows.request import Workload


@dataclass(frozen=True)
class Preview:
    grid: Grid
    environment_count: int
    download_bytes: int
    download_is_estimate: bool
    """Some environment has no lock yet."""


def planned_grid(context: Context, workload: Workload) -> Grid:
    """Each of its cells is `planned` or `skip`."""
    return _grid_of(workload.plan(Index(context)))


def preview(context: Context, workload: Workload) -> Preview:
    """The planned grid, with the size of the download."""
    index = Index(context)
    plan = workload.plan(index)
    size, unlocked = estimate_download(index, plan.environments.values())
    return Preview(_grid_of(plan), len(plan.environments), size, bool(unlocked))


def _grid_of(plan: Plan) -> Grid:
    # No backend has been chosen yet, so the cells name the one that was asked for.
    plan = dataclasses.replace(plan, backend=plan.matrix.options.backend)
    cells = tuple(planned(plan, cell) for cell in plan.cells)
    return Grid(name=plan.matrix.name, created=plan.created, hosts=(plan.host,), cells=cells, issue=plan.matrix.issue)
