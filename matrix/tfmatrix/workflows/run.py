"""Running a matrix."""

import os
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.opening import check_resumable
from tfmatrix.engine import runs
from tfmatrix.model.grid import Grid
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.workflows.request import Workload


@dataclass(frozen=True)
class FinishedRun:
    grid: Grid
    folder: Path


def checked_folder(out: str | os.PathLike[str] | None, resume: bool) -> Path | None:
    """The folder that a run may write in. None stands for a new one under results/."""
    folder = None
    if out:
        folder = Path(out)
    runs.check_folder(folder, resume)
    return folder


def run_matrix(context: Context, workload: Workload, folder: Path | None) -> FinishedRun:
    check_resumable(folder, workload.matrix)
    index = Index(context)
    run, grid = runs.run_plan(index, workload.plan(index), folder)
    return FinishedRun(grid, run.folder)
