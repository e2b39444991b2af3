"""Judging a stored run again, by the rules of this tfmatrix. Nothing runs, and nothing in the run's folder changes."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.engine.stored_comparer import RUN_AGAIN, StoredComparer
from tfmatrix.executors.judgement import judged
from tfmatrix.judge import checks
from tfmatrix.judge.verdict import results_of
from tfmatrix.model.attempt import Attempt, Comparison
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.report.files import grid_of
from tfmatrix.report.reported_error import with_sightings
from tfmatrix.store.attempt_files import EVENTS_FILE
from tfmatrix.store.observations import Incomplete, has_observed, load_observed
from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import UserError

JUDGING_OPTIONS = ("allow", "fail_on", "rtol", "atol", "slow_ratio", "reference")
"""The options that act only after a cell has run. Any other decides what is observed in the first place."""
FAILED_WARM = "This attempt started warm, and no fresh process has confirmed the failure."
NEVER_COMPARED = f"This attempt did not pass when it ran, so it was never compared with another cell. {RUN_AGAIN}"


@dataclass(frozen=True)
class Kept:
    """An attempt that could not be judged again, and so keeps its verdict."""

    cell: str
    number: int
    reason: str


@dataclass(frozen=True)
class Rejudged:
    grid: Grid
    """Like `stored_grid`'s, it has no explanations yet."""
    kept: tuple[Kept, ...]
    """An attempt that never started is not among these, since it had nothing to judge."""
    compared_again: bool
    """False for a bisection and for an unfinished run, whose comparisons between cells stay as they were stored."""
    changed: int
    """How many cells have another verdict than the stored one."""


def rejudge(run: Run, options: Options | None = None) -> Rejudged:
    """`options` take the place of the run's own, from which they may differ only in `JUDGING_OPTIONS`."""
    if not run.has_plan:
        raise UserError(f"{run.folder} holds only a report, with no attempts.", "Judge the runs behind it again.")
    stored_plan = run.plan()
    plan = stored_plan
    if options:
        plan = _with_options(stored_plan, options)

    cells = {cell.id: _judge_cell(run, plan, cell) for cell in plan.cells}
    compares_again = _compared_all_its_cells(run, plan, cells)
    if compares_again:
        comparisons = _compare_again(run, plan, cells)
    elif _rules_of_comparison(plan) != _rules_of_comparison(stored_plan):
        problem = f"{run.folder} is a bisection or is unfinished, so its cells cannot be compared in another way."
        raise UserError(problem, RUN_AGAIN)
    else:
        comparisons = {cell.id: _stored_comparison(run, plan, cell, cells[cell.id]) for cell in plan.cells}

    results: list[Result] = []
    kept: list[Kept] = []
    for cell in plan.cells:
        results += results_of(plan, cell, cells[cell.id].attempts, comparisons[cell.id])
        kept += cells[cell.id].kept
    stored = grid_of(run)
    grid = with_sightings(_with_results(stored, results), run, stored.issue)
    return Rejudged(grid, tuple(kept), compares_again, _count_changes(stored, results))


def account_of(runs: Sequence[Rejudged]) -> list[str]:
    """Sentences that say which verdicts changed, and what could not be judged again."""
    changed = sum(run.changed for run in runs)
    sentences = [f"Judged again: the verdict of {units.plural(changed, 'cell')} changed."]
    reasons = Counter(kept.reason for run in runs for kept in run.kept)
    for reason, count in reasons.most_common():
        sentences.append(
            f"The stored verdict stands for {units.plural(count, 'attempt')}, each for this reason: {reason}"
        )
    if not all(run.compared_again for run in runs):
        sentences.append("In a bisection or an unfinished run, comparisons between cells stay as they were stored.")
    return sentences


def _count_changes(stored: Grid, results: Sequence[Result]) -> int:
    verdicts = {result.id: (result.status, result.kind) for result in stored.cells}
    return sum(verdicts.get(result.id) != (result.status, result.kind) for result in results)


def _with_options(plan: Plan, options: Options) -> Plan:
    for field in dataclasses.fields(Options):
        is_changed = getattr(options, field.name) != getattr(plan.matrix.options, field.name)
        if is_changed and field.name not in JUDGING_OPTIONS:
            raise UserError(f"A stored run cannot be judged with another value of {field.name}.", RUN_AGAIN)
    return dataclasses.replace(plan, matrix=dataclasses.replace(plan.matrix, options=options))


@dataclass
class _JudgedCell:
    """A cell's attempts, each as it is judged today or else as it was stored."""

    attempts: list[Attempt] = dataclasses.field(default_factory=list)
    kept: list[Kept] = dataclasses.field(default_factory=list)
    newly_passing: list[int] = dataclasses.field(default_factory=list)

    def keeps(self, number: int) -> bool:
        return any(kept.number == number for kept in self.kept)

    @property
    def keeps_all(self) -> bool:
        started = [attempt for attempt in self.attempts if attempt.ending != "not-started"]
        return len(self.kept) == len(started)


def _judge_cell(run: Run, plan: Plan, cell: Cell) -> _JudgedCell:
    result = _JudgedCell()
    for stored in run.attempts(cell.id):
        # Its files are found by this name, and the record may be a stranger's.
        attempt = dataclasses.replace(stored, cell=cell.id)
        if stored.ending != "not-started":
            try:
                attempt = _judge_attempt(run, plan, cell, attempt)
            except Incomplete as lack:
                result.kept.append(Kept(cell.id, stored.number, str(lack)))
        result.attempts.append(attempt)
        if attempt.outcome.status == "pass" and stored.outcome.status != "pass":
            result.newly_passing.append(attempt.number)
    return result


def _judge_attempt(run: Run, plan: Plan, cell: Cell, stored: Attempt) -> Attempt:
    folder = run.attempt_folder(cell.id, stored.number)
    attempt = judged(stored, load_observed(folder), plan, cell, folder)
    if attempt.warm and attempt.outcome.status == "fail":
        outcome = dataclasses.replace(attempt.outcome, notes=(*attempt.outcome.notes, FAILED_WARM))
        return dataclasses.replace(attempt, outcome=outcome)
    return attempt


def _compared_all_its_cells(run: Run, plan: Plan, cells: dict[str, _JudgedCell]) -> bool:
    """A run does so once every cell has its attempts. A bisection compares only with its good end, as it goes."""
    if plan.holds_probes or run.bisection():
        return False
    return all(cell.skip or cells[cell.id].attempts for cell in plan.cells)


def _rules_of_comparison(plan: Plan) -> dict[str, object]:
    options = plan.matrix.options
    return {
        "tolerance": (options.rtol, options.atol),
        "reference": options.reference,
        "slow_ratio": options.slow_ratio,
        "allows_mismatch": Kind.MISMATCH in options.allow,
        "fail_when_slow": [name for name in plan.scenarios if plan.fails_when_slow(name)],
    }


def _stored_comparison(run: Run, plan: Plan, cell: Cell, judged_cell: _JudgedCell) -> Comparison:
    """It holds for the attempts that passed then and still do. A new pass has not been compared with anything."""
    stored = run.comparison(cell.id) or Comparison()
    passing = {attempt.number for attempt in judged_cell.attempts if attempt.outcome.status == "pass"}
    outcomes = {number: outcome for number, outcome in stored.outcomes.items() if number in passing}
    if _may_fail_by_comparison(plan, cell):
        for number in judged_cell.newly_passing:
            outcomes[number] = checks.not_checked(NEVER_COMPARED)
    return dataclasses.replace(stored, outcomes=outcomes)


def _may_fail_by_comparison(plan: Plan, cell: Cell) -> bool:
    if plan.matrix.options.compare or plan.fails_when_slow(cell.scenario):
        return True
    return cell.on_gpu and bool(plan.scenarios[cell.scenario].track_cpu)


def _compare_again(run: Run, plan: Plan, cells: dict[str, _JudgedCell]) -> dict[str, Comparison]:
    attempts = {cell_id: judged_cell.attempts for cell_id, judged_cell in cells.items()}
    comparer = StoredComparer.over(plan, run, attempts, _without_files(run, cells))
    made = {cell.id: comparison for cell, comparison in comparer.comparisons(plan.cells)}
    comparisons = {}
    for cell in plan.cells:
        stored = run.comparison(cell.id) or Comparison()
        comparisons[cell.id] = _with_kept_verdicts(made.get(cell.id, Comparison()), stored, cells[cell.id])
    return comparisons


def _without_files(run: Run, cells: dict[str, _JudgedCell]) -> set[Path]:
    """An attempt of the first release has no observations, but it has its events and arrays, and can be compared."""
    folders = set()
    for judged_cell in cells.values():
        for kept in judged_cell.kept:
            folder = run.attempt_folder(kept.cell, kept.number)
            if has_observed(folder) or not (folder / EVENTS_FILE).is_file():
                folders.add(folder)
    return folders


def _with_kept_verdicts(new: Comparison, stored: Comparison, judged_cell: _JudgedCell) -> Comparison:
    """An attempt that keeps its verdict also keeps what its comparison made of it."""
    if judged_cell.keeps_all:
        return stored
    renewed = {number: outcome for number, outcome in new.outcomes.items() if not judged_cell.keeps(number)}
    kept = {number: outcome for number, outcome in stored.outcomes.items() if judged_cell.keeps(number)}
    return dataclasses.replace(new, outcomes=renewed | kept)


def _with_results(stored: Grid, results: list[Result]) -> Grid:
    """A night's news was told of the verdict that a cell had then, so it stays only with that verdict."""
    before = {result.id: result for result in stored.cells}
    cells = []
    for result in results:
        old = before.get(result.id)
        if old and old.status == result.status and old.kind == result.kind:
            result = dataclasses.replace(result, news=old.news)
        cells.append(result)
    return dataclasses.replace(stored, cells=tuple(cells))
