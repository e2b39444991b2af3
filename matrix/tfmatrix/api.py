"""tfmatrix from Python: `plan`, `run`, `bisect` and `load`. These names are public, and docs/python.md describes them.

A target is what the command line takes. `axes` and `options` have a matrix file's keys, and override its values.
Nothing is printed, and wrong input raises `UserError`.
"""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.unpacking import is_bundle, open_run
from tfmatrix.config.axes import parse_settings
from tfmatrix.config.cluster import host_for
from tfmatrix.config.options import check_pattern
from tfmatrix.engine import runs
from tfmatrix.judge.verdict import exit_status, planned
from tfmatrix.model.bisection import Bisection, Culprit
from tfmatrix.model.events import Event, Finished
from tfmatrix.model.grid import Explanation, Grid, Result
from tfmatrix.plan.planner import make_plan
from tfmatrix.report.files import explained, stored_grid
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect import driver
from tfmatrix.workflows.bisect.prober import Planner
from tfmatrix.workflows.request import requested

__all__ = ["Bisection", "Culprit", "Explanation", "Result", "Results", "UserError", "bisect", "load", "plan", "run"]

_Path = str | os.PathLike[str]
_Axes = Mapping[str, str | int | Sequence[str | int]] | None
_Options = Mapping[str, object] | None


@dataclass(frozen=True)
class Results:
    cells: tuple[Result, ...]
    explanations: tuple[Explanation, ...]
    exit_status: int
    """What `tfmatrix run` would exit with."""
    folder: Path | None
    """Where the reports are. None for a bundle."""


def plan(*targets: _Path, axes: _Axes = None, options: _Options = None) -> tuple[Result, ...]:
    """The cells, each `planned` or `skip`. Builds nothing."""
    with contextlib.ExitStack() as stack:
        matrix, scenarios = requested(_words(targets), {"axes": axes, "options": options}, stack)
        made = make_plan(matrix, Index(Context()), host_for(matrix), scenarios=scenarios)
    made = dataclasses.replace(made, backend=matrix.options.backend)
    return tuple(planned(made, cell) for cell in made.cells)


def run(
    *targets: _Path,
    axes: _Axes = None,
    options: _Options = None,
    out: _Path | None = None,
    resume: bool = False,
    slurm: bool = False,
    on_result: Callable[[Result], None] | None = None,
) -> Results:
    """Run a matrix. `on_result` gets each verdict as it comes, and again if a comparison changes it."""

    def emit(event: Event) -> None:
        if on_result and isinstance(event, Finished):
            on_result(event.result)

    runs.check_folder(folder := Path(out) if out else None, resume)
    with contextlib.ExitStack() as stack:
        matrix, scenarios = requested(_words(targets), {"axes": axes, "options": options, "slurm": slurm}, stack)
        index = Index(Context(emit=emit))
        stored, grid = runs.run_plan(index, make_plan(matrix, index, host_for(matrix), scenarios=scenarios), folder)
    return _results(grid, stored.folder)


def bisect(
    target: _Path,
    *,
    good: str | Sequence[str] | None = None,
    bad: str | Sequence[str] = "latest",
    axes: _Axes = None,
    options: _Options = None,
    match: str | None = None,
    blame: bool = True,
    out: _Path | None = None,
    resume: bool = False,
) -> Bisection:
    """Find where a failure begins. An end is a setting, such as "2.15" or "numpy=1.26", or a list of them."""
    runs.check_folder(folder := Path(out) if out else None, resume)
    check_pattern(match or "")
    question = driver.Question(_end(good) if good else None, _end(bad or "latest"), match, blame=blame)
    with contextlib.ExitStack() as stack:
        matrix, scenarios = requested(_words([target]), {"axes": axes, "options": options}, stack)
        return driver.bisect(Planner(matrix, Index(Context()), host_for(matrix), scenarios), question, folder)[1]


def load(path: _Path) -> Results:
    """The results in a run's folder, a merged report, a nightly history or a bundle."""
    with contextlib.ExitStack() as stack:
        run = open_run(os.fspath(path), stack)
        return _results(explained(stored_grid(run)), None if is_bundle(os.fspath(path)) else run.folder)


def _words(targets: Sequence[_Path]) -> list[str]:
    if not all(isinstance(target, str | os.PathLike) for target in targets):
        raise UserError(f"{targets!r} holds something that is not a path or a name.", "Give each as its own argument.")
    return [os.fspath(target) for target in targets]


def _end(settings: str | Sequence[str]) -> dict[str, str]:
    words = [settings] if isinstance(settings, str | float) else list(settings)
    if not all(isinstance(word, str) for word in words):
        raise UserError(f"{settings!r} is not text, and 2.10 as a number is 2.1.", "Put it in quotes.")
    return parse_settings(words)


def _results(grid: Grid, folder: Path | None) -> Results:
    return Results(grid.cells, grid.explanations, int(exit_status(grid)), folder)
