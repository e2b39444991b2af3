"""Reading stored runs, and writing their reports again. Several runs merge into one grid."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.opening import open_run
from tfmatrix.bundle.unpacking import is_bundle
from tfmatrix.model.grid import Grid
from tfmatrix.report.files import explained, stored_grid, write_reports
from tfmatrix.report.layout import Choice, lay_out
from tfmatrix.report.merge import alone, merge
from tfmatrix.store.names import new_folder
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.rejudge import account_of, rejudge


@dataclass(frozen=True)
class Report:
    grid: Grid
    folder: Path
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class LoadedRun:
    grid: Grid
    folder: Path | None
    """None for a bundle, whose unpacked folder is gone."""


def load_run(source: str) -> LoadedRun:
    """The results in a run's folder, a merged report, a nightly history or a bundle. This writes nothing."""
    with contextlib.ExitStack() as stack:
        run = open_run(source, stack)
        grid = explained(stored_grid(run), [run], _bundles({source: run}))
    if is_bundle(source):
        return LoadedRun(grid, None)
    return LoadedRun(grid, run.folder)


def write_report(sources: Sequence[str], out: str | None, choice: Choice, judge_again: bool = False) -> Report:
    """Each source is a run's folder or a bundle."""
    notices: list[str] = []
    with contextlib.ExitStack() as stack:
        opened = _open_each_once(sources, stack)
        runs = list(opened.values())
        if judge_again:
            rejudged = [rejudge(run) for run in runs]
            grids = [each.grid for each in rejudged]
            notices = account_of(rejudged)
        else:
            grids = [stored_grid(run) for run in runs]
        grid = explained(_one_grid(runs, grids), runs, _bundles(opened))
        lay_out(grid.cells, choice)  # This refuses an unknown axis before anything is written.
        if len(runs) > 1:
            report = _write_merged(runs, grid, out, choice)
        else:
            may_overwrite = not judge_again and not is_bundle(sources[0])
            report = _write_single(runs[0], may_overwrite, grid, out, choice)
    # A run may have been interrupted, but the report of it was not.
    grid = dataclasses.replace(report.grid, interrupted=False)
    return Report(grid, report.folder, tuple(notices))


def _open_each_once(sources: Sequence[str], stack: contextlib.ExitStack) -> dict[str, Run]:
    """Each run, under one of the words that named it."""
    by_folder = {}
    for source in sources:
        run = open_run(source, stack)
        by_folder[run.folder.resolve()] = (source, run)
    return dict(by_folder.values())


def _bundles(opened: Mapping[str, Run]) -> dict[Path, str]:
    return {run.folder: source for source, run in opened.items() if is_bundle(source)}


def _one_grid(runs: Sequence[Run], grids: Sequence[Grid]) -> Grid:
    if len(runs) == 1:
        return alone(runs[0].folder, grids[0])
    return merge([(run.folder, grid) for run, grid in zip(runs, grids, strict=True)])


def _write_merged(runs: Sequence[Run], grid: Grid, out: str | None, choice: Choice) -> Report:
    folder = _other_folder(out, runs)
    write_reports(grid, Run(folder), folder, choice)
    return Report(grid, folder)


def _write_single(run: Run, may_overwrite: bool, grid: Grid, out: str | None, choice: Choice) -> Report:
    """A run's reports go into its own folder, if they may and `out` names no other."""
    folder = Path(out or run.folder)
    if may_overwrite and folder.resolve() == run.folder.resolve():
        write_reports(grid, run, folder, choice)
        return Report(grid, folder)

    folder = _other_folder(out, [run])
    write_reports(grid, run, folder, choice)
    # The logs are not beside these reports, so each cell says where they are.
    cells = tuple(dataclasses.replace(cell, run=str(run.folder)) for cell in grid.cells)
    return Report(dataclasses.replace(grid, cells=cells), folder)


def _other_folder(out: str | None, runs: Sequence[Run]) -> Path:
    """A folder in which the reports overwrite no run's own."""
    folder = Path(out or new_folder("report"))
    sources = {run.folder.resolve() for run in runs}
    if folder.is_file() or Run(folder).has_plan or folder.resolve() in sources:
        raise UserError(f"{folder} is a file, or holds another run's reports.", "Name a new folder with --out.")
    return folder
