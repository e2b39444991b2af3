"""A cell's verdict, derived from its attempts."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tfmatrix.model.attempt import Attempt, Comparison, Outcome
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.selectors import axis_order, selects
from tfmatrix.util import units
from tfmatrix.util.errors import Exit

NOT_RUN = Outcome("error", "not-run", "The run ended before this cell did. Finish it with --resume.", "not-run")


class _Try(NamedTuple):
    outcome: Outcome
    attempt: Attempt
    seconds: float
    folder: str = ""
    detail: str = ""


def planned(plan: Plan, cell: Cell) -> Result:
    wanted = plan.environments.get(cell.environment)
    backend = "docker" if wanted and wanted.image else "local" if wanted and wanted.interpreter else plan.backend
    result = Result(
        cell.id,
        cell.scenario,
        cell.axes,
        "planned",
        backend,
        notes=cell.notes,
        control=cell.axes.get("param.control") == "on" and plan.scenarios[cell.scenario].bundled,
        cell=cell.id,
        environment=cell.environment,
        follows=cell.follows,
    )
    return (
        dataclasses.replace(result, status="skip", kind=cell.skip.kind, message=cell.skip.reason)
        if cell.skip
        else result
    )


def results_of(
    plan: Plan, cell: Cell, attempts: Sequence[Attempt], comparison: Comparison | None = None
) -> list[Result]:
    """One result; or, for a pytest suite, one for each test."""
    base = planned(plan, cell)
    if cell.skip:
        return [dataclasses.replace(base, previous=plan.previous.get(base.id, ""))]
    comparison = comparison or Comparison()
    base = dataclasses.replace(base, notes=(*base.notes, *comparison.notes), reference=comparison.reference)
    if comparison.slow_ratio is not None:
        base = dataclasses.replace(base, basis=comparison.pace, measures={"slow_ratio": comparison.slow_ratio})
    counted = [attempt for attempt in attempts if attempt.role == "verdict"]
    tests: dict[str, list[_Try]] = {}
    whole = []
    for attempt in counted:
        for test in attempt.tests:
            tests.setdefault(test.name, []).append(_Try(test.outcome, attempt, test.seconds, test.folder, test.detail))
        if not attempt.tests or attempt.outcome.status != "pass":
            compared = comparison.outcomes.get(attempt.number)
            outcome = dataclasses.replace(compared, notes=attempt.outcome.notes) if compared else attempt.outcome
            whole.append(_Try(outcome, attempt, attempt.seconds))
    results = [_verdict(base, whole)] if whole or not tests else []
    results += [
        _verdict(dataclasses.replace(base, id=f"{cell.id}::{name}", scenario=name), tries)
        for name, tries in tests.items()
    ]
    return [dataclasses.replace(_marked(r, plan, cell), previous=plan.previous.get(r.id, "")) for r in results]


def _verdict(base: Result, tries: Sequence[_Try]) -> Result:
    if not tries:
        return dataclasses.replace(
            base, status="error", kind=NOT_RUN.kind, message=NOT_RUN.message, signature="not-run"
        )
    by_status = {
        status: [t for t in tries if t.outcome.status == status] for status in ("fail", "error", "pass", "skip")
    }
    failed, passed = by_status["fail"], by_status["pass"]
    commonest = Counter(t.outcome.signature for t in failed).most_common(1)
    shown = (
        next((t for t in failed if t.outcome.signature == commonest[0][0]), None)
        or next(filter(None, by_status.values()))[0]
    )
    outcome, ran = shown.outcome, len(failed) + len(passed)
    notes = [*base.notes, *(note for t in tries for note in t.attempt.outcome.notes if t is shown), *outcome.notes]
    for kind, count in Counter(t.outcome.kind for t in tries if t.outcome.kind not in (None, outcome.kind)).items():
        notes.append(f"{count} of the {len(tries)} attempts gave {kind} instead.")
    axes = dict(sorted((base.axes | shown.attempt.labels).items(), key=lambda pair: axis_order(pair[0])))
    return dataclasses.replace(
        base,
        axes=axes,
        status="flaky" if failed and passed else outcome.status,
        kind=outcome.kind,
        message=f"In {len(failed)} of {ran} attempts: {outcome.message}" if failed and ran > 1 else outcome.message,
        notes=tuple(dict.fromkeys(notes)),
        attempts=sum(t.attempt.ending != "not-started" for t in tries),
        failures=len(failed),
        seconds=round(sum(t.seconds for t in tries), 3),
        signature=outcome.signature,
        step=outcome.step,
        where=outcome.where,
        cause=outcome.cause,
        detail=shown.detail,
        folder=f"cells/{base.cell}/{shown.attempt.number}{f'/{shown.folder}' if shown.folder else ''}",
        measures=shown.attempt.measures | base.measures,
        basis=_basis(outcome, len(passed), base.basis) if outcome.status == "pass" else "",
        cuda_libraries=shown.attempt.cuda_libraries,
        warm=shown.attempt.warm,
        node=shown.attempt.node,
    )


def _basis(outcome: Outcome, passes: int, pace: str) -> str:
    attempts = f"Passed {units.plural(passes, 'attempt')}."
    return " ".join(filter(None, (attempts, outcome.basis, pace)))


def _marked(result: Result, plan: Plan, cell: Cell) -> Result:
    """Only a failure can be known. An error is never excused, since it says that the scenario did not run."""
    for known in plan.matrix.known if result.failed else ():
        selected = any(selects(known.where, name, result.axes, cell.asked) for name in (result.scenario, cell.scenario))
        if selected and (not known.kinds or result.kind in known.kinds):
            return dataclasses.replace(result, known=True, known_reason=known.reason)
    return result


def exit_status(grid: Grid, exit_zero: bool = False) -> Exit:
    cells = grid.cells
    if not exit_zero and any(cell.failed and not cell.known for cell in cells):
        return Exit.FAILED
    if grid.missing_shards or any(cell.status == "error" for cell in cells) or not any(cell.attempts for cell in cells):
        return Exit.ERROR
    return Exit.OK
