"""tfmatrix from Python: a function for each job. docs/python.md describes these public names.

A target is what the command line takes. `axes` and `options` have a matrix file's keys, and override its values.
Nothing is printed, and wrong input raises `UserError`.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.config.axes import parse_end
from tfmatrix.config.options import check_pattern
from tfmatrix.judge.verdict import exit_status
from tfmatrix.model.bisection import Bisection, Culprit, Question
from tfmatrix.model.events import Event, Finished
from tfmatrix.model.grid import Explanation, Grid, Result
from tfmatrix.model.reduction import Reduction
from tfmatrix.model.triage import Triage
from tfmatrix.model.why import Place, Why, Workaround
from tfmatrix.runtime.context import Context
from tfmatrix.util.errors import UserError, require_linux
from tfmatrix.workflows.bisection import run_bisection
from tfmatrix.workflows.inquiry import WhyQuestion, run_why
from tfmatrix.workflows.overrides import Overrides
from tfmatrix.workflows.plan import planned_grid
from tfmatrix.workflows.reduction import ReduceQuestion, run_reduce
from tfmatrix.workflows.report import load_run
from tfmatrix.workflows.request import Request, open_request
from tfmatrix.workflows.run import checked_folder, run_matrix
from tfmatrix.workflows.triaging import TriageQuestion, run_triage

__all__ = [
    "Bisection",
    "Culprit",
    "Explanation",
    "Place",
    "Reduction",
    "Result",
    "Results",
    "Triage",
    "UserError",
    "Why",
    "Workaround",
    "bisect",
    "load",
    "plan",
    "reduce",
    "run",
    "triage",
    "why",
]

_Path = str | os.PathLike[str]
_End = _Path | Sequence[_Path]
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
    request = _request(targets, axes, options)
    with open_request(request) as workload:
        return planned_grid(Context(), workload).cells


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

    folder = checked_folder(out, resume)
    request = _request(targets, axes, options, slurm)
    with open_request(request) as workload:
        finished = run_matrix(Context(emit=emit), workload, folder)
    return _results(finished.grid, finished.folder)


def bisect(
    target: _Path,
    *,
    good: _End | None = None,
    bad: _End = "latest",
    axes: _Axes = None,
    options: _Options = None,
    match: str | None = None,
    blame: bool = True,
    commits: bool = False,
    repository: _Path | None = None,
    out: _Path | None = None,
    resume: bool = False,
) -> Bisection:
    """Find where a failure begins. An end is a setting, such as "2.15", "numpy=1.26" or a file, or a list."""
    folder = checked_folder(out, resume)
    check_pattern(match or "")
    good_end = None
    if good:
        good_end = _end(good)
    bad_end = _end(bad or "latest")
    location = os.fspath(repository) if repository else None
    question = Question(good_end, bad_end, match, blame=blame, commits=commits, repository=location)
    request = _request([target], axes, options)
    with open_request(request) as workload:
        return run_bisection(Context(), workload, question, folder).answer


def why(
    target: _Path,
    *,
    good: _End = (),
    bad: _End = (),
    axes: _Axes = None,
    options: _Options = None,
    switches: bool = True,
    out: _Path | None = None,
    resume: bool = False,
) -> Why:
    """Find where a script goes wrong, and what makes it pass. The target may also be an earlier run's folder."""
    folder = checked_folder(out, resume)
    question = WhyQuestion(_end(good or ()), _end(bad or ()), switches)
    return run_why(Context(), _request([target], axes, options), question, folder).answer


def reduce(
    target: _Path,
    *,
    good: _End = (),
    bad: _End = (),
    to: _Path | None = None,
    axes: _Axes = None,
    options: _Options = None,
    budget: str | None = None,
    unconfined: bool = False,
    out: _Path | None = None,
    resume: bool = False,
) -> Reduction:
    """Shrink a failing script to one short file. `budget` is a time, such as "10m"."""
    folder = checked_folder(out, resume)
    question = ReduceQuestion(_end(good or ()), _end(bad or ()), Path(to) if to else None, budget, unconfined)
    return run_reduce(Context(), _request([target], axes, options), question, folder).answer


def triage(
    target: _Path,
    *,
    good: _End = (),
    bad: _End = (),
    axes: _Axes = None,
    options: _Options = None,
    budget: str | None = None,
    repository: _Path | None = None,
    unconfined: bool = False,
    out: _Path | None = None,
    resume: bool = False,
) -> Triage:
    """Bisect a failure, explain it, reduce it and bundle it."""
    location = os.fspath(repository) if repository else None
    question = TriageQuestion(_end(good or ()), _end(bad or ()), budget, location, unconfined)
    return run_triage(Context(), _request([target], axes, options), question, out, resume).answer


def load(path: _Path) -> Results:
    """The results in a run's folder, a merged report, a nightly history or a bundle."""
    loaded = load_run(os.fspath(path))
    return _results(loaded.grid, loaded.folder)


def _request(targets: Sequence[_Path], axes: _Axes, options: _Options, slurm: bool = False) -> Request:
    require_linux("Planning and running cells")
    if not all(isinstance(target, str | os.PathLike) for target in targets):
        raise UserError(f"{targets!r} holds something that is not a path or a name.", "Give each as its own argument.")
    words = [os.fspath(target) for target in targets]
    overrides = Overrides(axes=axes or {}, options=options or {}, slurm=bool(slurm))
    return Request(words, overrides)


def _end(settings: _End) -> dict[str, str]:
    words = [os.fspath(word) if isinstance(word, os.PathLike) else word for word in _listed(settings)]
    if not all(isinstance(word, str) for word in words):
        raise UserError(f"{settings!r} is not text, and 2.10 as a number is 2.1.", "Put it in quotes.")
    return parse_end(words)


def _listed(settings: _End) -> list[_Path]:
    if isinstance(settings, str | float | os.PathLike):
        return [settings]
    return list(settings)


def _results(grid: Grid, folder: Path | None) -> Results:
    return Results(grid.cells, grid.explanations, int(exit_status(grid)), folder)
