"""Running an earlier run's scripts again, in the same locks."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.again import plan_again, stored_plan
from tfmatrix.bundle.opening import check_resumable, open_to_repeat
from tfmatrix.config.cluster import host_for
from tfmatrix.engine import runs
from tfmatrix.engine.earlier_references import earlier_references
from tfmatrix.model.grid import Result
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.plan import Plan
from tfmatrix.plan.crossload import with_what_they_need
from tfmatrix.plan.only import choose
from tfmatrix.report.files import grid_of, plan_of
from tfmatrix.report.text import word
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.search import attempts_to_clear
from tfmatrix.workflows.overrides import Overrides, overridden
from tfmatrix.workflows.run import FinishedRun

MOST_REPEATS = 20
CONFIDENCE = 0.95
"""How sure a rerun should be that a flaky cell which passes every attempt is fixed."""


@dataclass(frozen=True)
class EarlierRun:
    run: Run
    plan: Plan
    results: Sequence[Result]
    chosen_cells: set[str]
    matrix: Matrix
    """The plan's matrix under the user's flags."""
    repeat_is_given: bool


@contextlib.contextmanager
def open_earlier_run(source: str, overrides: Overrides, only_failed: bool) -> Iterator[EarlierRun]:
    """A bundle stays unpacked until the block ends."""
    with contextlib.ExitStack() as stack:
        run = open_to_repeat(source, stack)
        plan = stored_plan(run)
        results = grid_of(run).cells
        chosen_cells = _chosen_cells(results, only_failed)
        if not chosen_cells:
            raise UserError(f"No cell of {source} failed.", "Leave out --failed.")
        matrix = overridden(plan.matrix, overrides)
        repeat_is_given = overrides.option_flags.repeat is not None
        yield EarlierRun(run, plan, results, chosen_cells, matrix, repeat_is_given)


def run_again(context: Context, earlier: EarlierRun, folder: Path | None) -> FinishedRun:
    check_resumable(folder, earlier.matrix)
    index = Index(context)
    matrix = _with_enough_attempts(context, earlier)
    candidates = [cell for cell in earlier.plan.cells if cell.id in earlier.chosen_cells]
    chosen = choose(candidates, matrix.options.only)
    chosen = with_what_they_need(chosen, earlier.plan.cells)
    references = earlier_references(earlier.run, earlier.plan, chosen)
    ids = {cell.id for cell in chosen} | references.cells
    matrix = dataclasses.replace(matrix, options=dataclasses.replace(matrix.options, only=()))

    plan = dataclasses.replace(
        plan_again(earlier.run, earlier.plan, matrix, ids, index, host_for(matrix)),
        previous={result.id: word(result) for result in earlier.results if result.cell in ids},
        pythons=earlier.plan.pythons,
        holds_probes=plan_of(earlier.run).holds_probes,
        is_a_night=earlier.plan.is_a_night and not matrix.untrusted,
        references=references.of_values,
        speed_references=references.of_speed,
    )
    run, grid = runs.run_plan(index, plan, folder, earlier.run)
    return FinishedRun(grid, run.folder)


def attempts_for_flaky_cells(results: Sequence[Result]) -> int | None:
    """Enough attempts to meet the rarest failure again, up to a limit. None if no cell was flaky."""
    rates = [result.failures / result.attempts for result in results if result.status == "flaky"]
    if not rates:
        return None
    return min(MOST_REPEATS, attempts_to_clear(min(rates), CONFIDENCE))


def _chosen_cells(results: Sequence[Result], only_failed: bool) -> set[str]:
    if only_failed:
        return {result.cell for result in results if result.status not in ("pass", "skip")}
    return {result.cell for result in results}


def _with_enough_attempts(context: Context, earlier: EarlierRun) -> Matrix:
    """One pass would make a flaky failure look fixed."""
    matrix = earlier.matrix
    needed = attempts_for_flaky_cells(earlier.results)
    if needed is None or earlier.repeat_is_given:
        return matrix
    repeat = max(matrix.options.repeat, needed)
    context.events.notice(f"Some cells were flaky, so each runs {repeat} times. --repeat changes that.")
    options = dataclasses.replace(matrix.options, repeat=repeat)
    return dataclasses.replace(matrix, options=options)
