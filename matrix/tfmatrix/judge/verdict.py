"""A cell's verdict, derived from its attempts."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfmatrix.backends.table import DOCKER, LOCAL, is_container
from tfmatrix.model.attempt import Attempt, Comparison, Outcome
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.kinds import Kind, Status
from tfmatrix.model.matrix import Known
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.selectors import axis_order, selects
from tfmatrix.util import units
from tfmatrix.util.errors import Exit


@dataclass(frozen=True)
class _Try:
    """What one attempt gave for a cell, or for one test of a suite."""

    outcome: Outcome
    attempt: Attempt
    seconds: float
    folder: str = ""
    detail: str = ""


def planned(plan: Plan, cell: Cell) -> Result:
    """A cell's result before any attempt."""
    is_control = cell.parameters.get("control") == "on" and plan.scenarios[cell.scenario].bundled
    result = Result(
        id=cell.id,
        scenario=cell.scenario,
        axes=cell.axes,
        status="planned",
        backend=_backend_of(plan, cell),
        notes=cell.notes,
        control=is_control,
        cell=cell.id,
        environment=cell.environment,
        follows=cell.follows,
    )
    if cell.skip:
        return dataclasses.replace(result, status="skip", kind=cell.skip.kind, message=cell.skip.reason)
    return result


def _backend_of(plan: Plan, cell: Cell) -> str:
    spec = plan.environments.get(cell.environment)
    if spec and spec.image and not is_container(plan.backend):
        return DOCKER
    if spec and spec.interpreter:
        return LOCAL
    return plan.backend


def results_of(
    plan: Plan, cell: Cell, attempts: Sequence[Attempt], comparison: Comparison | None = None
) -> list[Result]:
    """One result; or, for a pytest suite, one for each test."""
    base = planned(plan, cell)
    if cell.skip:
        return [_with_previous(base, plan)]
    if comparison is None:
        comparison = Comparison()
    base = _with_comparison(base, comparison)
    counted = [attempt for attempt in attempts if attempt.role == "verdict"]
    if cell.loads_from and not comparison.reference:
        comparison = _with_no_pass(counted)

    results = []
    for verdict in _verdicts(base, counted, comparison):
        marked = _marked_if_known(verdict, plan, cell)
        results.append(_with_previous(marked, plan))
    return results


def _with_no_pass(attempts: Sequence[Attempt]) -> Comparison:
    """A loading script that ends well has not yet shown the same predictions."""
    message = "It loaded, but its predictions have not been compared. Finish the run with --resume."
    uncompared = Outcome("error", Kind.NOT_RUN, message, str(Kind.NOT_RUN))
    return Comparison(outcomes={attempt.number: uncompared for attempt in attempts if attempt.outcome.status == "pass"})


def _with_previous(result: Result, plan: Plan) -> Result:
    return dataclasses.replace(result, previous=plan.previous.get(result.id, ""))


def _with_comparison(base: Result, comparison: Comparison) -> Result:
    result = dataclasses.replace(base, notes=(*base.notes, *comparison.notes), reference=comparison.reference)
    basis = f"{comparison.agreed} {comparison.pace}".strip()
    if comparison.slow_ratio is None:
        return dataclasses.replace(result, basis=basis)
    return dataclasses.replace(result, basis=basis, measures={"slow_ratio": comparison.slow_ratio})


def _verdicts(base: Result, attempts: Sequence[Attempt], comparison: Comparison) -> Iterator[Result]:
    if not attempts:
        yield _not_run(base)
        return
    whole = list(_tries_of_the_whole(attempts, comparison))
    if whole:
        yield _verdict(base, whole)
    for name, tries in _tries_by_test(attempts).items():
        test = dataclasses.replace(base, id=f"{base.cell}::{name}", scenario=name)
        yield _verdict(test, tries)


def _not_run(base: Result) -> Result:
    message = "The run ended before this cell did. Finish it with --resume."
    return dataclasses.replace(base, status="error", kind=Kind.NOT_RUN, message=message, signature=str(Kind.NOT_RUN))


def _tries_of_the_whole(attempts: Sequence[Attempt], comparison: Comparison) -> Iterator[_Try]:
    """A suite has a result of its own only for what went wrong outside its tests."""
    for attempt in attempts:
        outcome = attempt.outcome
        if attempt.tests and outcome.status == "pass":
            continue
        if compared := comparison.outcomes.get(attempt.number):
            outcome = dataclasses.replace(compared, notes=outcome.notes)
        yield _Try(outcome, attempt, attempt.seconds)


def _tries_by_test(attempts: Sequence[Attempt]) -> dict[str, list[_Try]]:
    tries = defaultdict(list)
    for attempt in attempts:
        for test in attempt.tests:
            tries[test.name].append(_Try(test.outcome, attempt, test.seconds, test.folder, test.detail))
    return tries


def _verdict(base: Result, tries: Sequence[_Try]) -> Result:
    shown = _most_telling(tries)
    outcome = shown.outcome
    attempt = shown.attempt
    failures = len(_with_status("fail", tries))
    passes = len(_with_status("pass", tries))
    started = [each for each in tries if each.attempt.ending != "not-started"]
    seconds = sum(each.seconds for each in tries)

    status = outcome.status
    if failures and passes:
        status = "flaky"
    return dataclasses.replace(
        base,
        axes=_in_axis_order(base.axes | attempt.labels),
        status=status,
        kind=outcome.kind,
        message=_message(outcome, failures, passes),
        notes=_notes(base, shown, tries),
        attempts=len(started),
        failures=failures,
        seconds=round(seconds, 3),
        signature=outcome.signature,
        step=outcome.step,
        where=outcome.where,
        cause=outcome.cause,
        raised=outcome.raised,
        detail=shown.detail,
        folder=_folder(base, shown),
        measures=attempt.measures | base.measures,
        basis=_basis(outcome, passes, pace=base.basis),
        cuda_libraries=attempt.cuda_libraries,
        warm=attempt.warm,
        node=attempt.node,
    )


def _with_status(status: Status, tries: Sequence[_Try]) -> list[_Try]:
    return [each for each in tries if each.outcome.status == status]


def _most_telling(tries: Sequence[_Try]) -> _Try:
    """The first try with the commonest failure. Without a failure, it is the first error, pass or skip."""
    failed = _with_status("fail", tries)
    if failed:
        counts = Counter(each.outcome.signature for each in failed)
        return max(failed, key=lambda each: counts[each.outcome.signature])
    order = ("error", "pass", "skip")
    return min(tries, key=lambda each: order.index(each.outcome.status))


def _in_axis_order(axes: dict[str, str]) -> dict[str, str]:
    return {key: axes[key] for key in sorted(axes, key=axis_order)}


def _message(outcome: Outcome, failures: int, passes: int) -> str:
    ran = failures + passes
    if failures and ran > 1:
        return f"In {failures} of {ran} attempts: {outcome.message}"
    return outcome.message


def _notes(base: Result, shown: _Try, tries: Sequence[_Try]) -> tuple[str, ...]:
    notes = [*base.notes, *shown.attempt.outcome.notes, *shown.outcome.notes]
    kinds = Counter(each.outcome.kind for each in tries)
    for kind, count in kinds.items():
        if kind not in (None, shown.outcome.kind):
            notes.append(f"{count} of the {len(tries)} attempts gave {kind} instead.")
    return tuple(dict.fromkeys(notes))


def _folder(base: Result, shown: _Try) -> str:
    folder = f"cells/{base.cell}/{shown.attempt.number}"
    if shown.folder:
        return f"{folder}/{shown.folder}"
    return folder


def _basis(outcome: Outcome, passes: int, pace: str) -> str:
    if outcome.status != "pass":
        return ""
    sentences = [f"Passed {units.plural(passes, 'attempt')}.", outcome.basis, pace]
    return " ".join(filter(None, sentences))


def _marked_if_known(result: Result, plan: Plan, cell: Cell) -> Result:
    """Only a failure can be known. An error is never excused, since it says that the scenario did not run."""
    if not result.failed:
        return result
    for known in plan.matrix.known:
        if _covers(known, result, cell):
            return dataclasses.replace(result, known=True, known_reason=known.reason)
    return result


def _covers(known: Known, result: Result, cell: Cell) -> bool:
    if known.kinds and result.kind not in known.kinds:
        return False
    # One test of a suite goes by its own name, and by its suite's.
    names = (result.scenario, cell.scenario)
    return any(selects(known.where, name, result.axes, cell.asked) for name in names)


def exit_status(grid: Grid, exit_zero: bool = False) -> Exit:
    has_new_failure = any(cell.failed and not cell.known for cell in grid.cells)
    if has_new_failure and not exit_zero:
        return Exit.FAILED
    has_error = any(cell.status == "error" for cell in grid.cells)
    has_run = any(cell.attempts for cell in grid.cells)
    if grid.missing_shards or has_error or not has_run:
        return Exit.ERROR
    return Exit.OK
