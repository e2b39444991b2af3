"""Gives each cell whose versions have moved the numbers of its last pass, for `--compare`."""

from collections.abc import Sequence

from tfmatrix.model.attempt import Attempt
from tfmatrix.model.baseline import Baseline
from tfmatrix.model.grid import Result
from tfmatrix.model.plan import Plan
from tfmatrix.report.run_details import lock_difference
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.nightly.changes import Past
from tfmatrix.workflows.nightly.history import History

DECIDE_THE_NUMBERS = ("compare", "seed", "args", "loss", "steps", "data", "setup", "watch")


def keep_baselines(history: History, run: Run, plan: Plan, results: Sequence[Result], pasts: Sequence[Past]) -> None:
    for result, past in zip(results, pasts, strict=True):
        place = past.last_pass
        if result.status != "pass" or place is None or result.id != result.cell:
            continue
        night = past.nights[place]
        earlier = history.run_of(night)
        try:
            _keep(run, plan, result, earlier, past.entries[place].id, night.created)
        except UserError:  # That run is damaged or gone, and the cell's note says that nothing was compared.
            continue


def _keep(run: Run, plan: Plan, result: Result, earlier: Run, earlier_id: str, night: str) -> None:
    earlier_plan = earlier.plan()
    cell = {cell.id: cell for cell in earlier_plan.cells}.get(earlier_id)
    if cell is None or not _asks_the_same(plan, earlier_plan, result.scenario):
        return
    old_lock = earlier.lock(cell.environment)
    new_lock = run.lock(result.environment)
    if old_lock is None or new_lock is None or not lock_difference(old_lock, new_lock):
        return
    attempt = _seeded_pass(earlier, earlier_id)
    if attempt:
        folder = earlier.attempt_folder(earlier_id, attempt.number)
        run.save_baseline(result.cell, Baseline(night, cell.axes, old_lock), folder)


def _asks_the_same(plan: Plan, earlier: Plan, scenario: str) -> bool:
    """A script that was edited may rightly give other numbers."""
    if scenario not in earlier.scenarios or earlier.scenarios[scenario].sources != plan.scenarios[scenario].sources:
        return False
    ours = plan.matrix.options
    theirs = earlier.matrix.options
    return all(getattr(ours, name) == getattr(theirs, name) for name in DECIDE_THE_NUMBERS)


def _seeded_pass(run: Run, cell: str) -> Attempt | None:
    """The first release gave `--compare` no seeds, so the numbers of its nights are of no use here."""
    for attempt in run.attempts(cell):
        if attempt.role == "verdict" and attempt.outcome.status == "pass":
            was_seeded = any(event["what"] == "seeds" for event in run.timeline(attempt).all("set"))
            return attempt if was_seeded else None
    return None
