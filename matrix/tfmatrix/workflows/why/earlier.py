"""The two ends of an inquiry into the failure of an earlier run or bisection."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.model.bisection import Culprit
from tfmatrix.model.grid import Result
from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import Plan
from tfmatrix.plan.only import choose
from tfmatrix.report.files import grid_of
from tfmatrix.report.run_details import RunDetails
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.settings import Settings


@dataclass(frozen=True)
class End:
    axes: dict[str, str]
    lock: Lock | None

    @property
    def settings(self) -> Settings:
        settings = dict(self.axes)
        if self.lock:  # The cell may have had to take another Python than its first choice.
            settings["python"] = self.lock.python
        if self.lock and settings.get("as_of") == "today":
            settings["as_of"] = self.lock.as_of
        return settings


@dataclass(frozen=True)
class Ends:
    failure: Result
    scenario: str
    bad: End
    good: End | None
    """It is the failure's reference, or else the nearest pass."""


def ends_in(run: Run, plan: Plan, only: Sequence[str]) -> Ends:
    cells = {cell.id: cell for cell in plan.cells}
    results = grid_of(run).cells
    chosen = {cell.id for cell in choose(list(plan.cells), tuple(only))}
    failures = [result for result in results if result.failed and result.cell in chosen]
    if not failures:
        fix = "To look for a silent difference, name the script, --good and --bad."
        raise UserError(f"No {'such ' if only else ''}cell of {run.folder} failed.", fix)

    culprit = _culprit_of(run)
    bad = min(failures, key=lambda result: _dullness(result, culprit))

    def end(result: Result) -> End:
        return End(cells[result.cell].axes, run.lock(result.environment))

    bad_end = end(bad)
    good_end = None
    if baseline := run.baseline(bad.cell):
        good_end, bad_end = _told_apart(End(baseline.axes, baseline.lock), bad_end)
    elif passing := _pass_beside(bad, run, results, culprit):
        good_end = end(passing)
    return Ends(bad, cells[bad.cell].scenario, bad_end, good_end)


def _told_apart(good: End, bad: End) -> tuple[End, End]:
    """Two nights may have the same axes and other locks. The packages that moved then become axes."""
    if good.settings != bad.settings or good.lock is None or bad.lock is None:
        return good, bad
    before = good.lock.versions
    after = bad.lock.versions
    moved = [name for name in before if name in after and before[name] != after[name]]
    good_pins = {name: before[name] for name in moved}
    bad_pins = {name: after[name] for name in moved}
    return End(good.axes | good_pins, good.lock), End(bad.axes | bad_pins, bad.lock)


def _pass_beside(bad: Result, run: Run, results: Sequence[Result], culprit: Culprit | None) -> Result | None:
    passes = [result for result in results if result.status == "pass"]
    if culprit and bad.axes.get(culprit.axis) == culprit.bad:
        passes = [result for result in passes if result.axes.get(culprit.axis) == culprit.good] or passes
    return RunDetails(run, passes).reference(bad)


def _culprit_of(run: Run) -> Culprit | None:
    bisection = run.bisection()
    if bisection is None or not bisection.culprits:
        return None
    return bisection.culprits[0]


def _dullness(result: Result, culprit: Culprit | None) -> tuple[bool, ...]:
    """A failure at a bisection's boundary sorts first, and then one that is new and comes every time."""
    is_off_the_boundary = culprit is not None and result.axes.get(culprit.axis) != culprit.bad
    return is_off_the_boundary, result.known, result.control, result.status == "flaky"
