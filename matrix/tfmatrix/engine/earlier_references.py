"""The cells that a rerun must bring along, since a mismatch or a slow cell shows only beside its reference."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.config.axes import parse_settings
from tfmatrix.judge.references import references
from tfmatrix.model.attempt import Comparison
from tfmatrix.model.matrix import Axes
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.store.run import Run


@dataclass(frozen=True)
class EarlierReferences:
    """Each maps a cell's id to its reference's."""

    of_values: dict[str, str]
    of_speed: dict[str, str]

    @property
    def cells(self) -> set[str]:
        return {*self.of_values.values(), *self.of_speed.values()}


def earlier_references(run: Run, plan: Plan, chosen: Sequence[Cell]) -> EarlierReferences:
    """A cell that did not get as far as a comparison takes the reference that it would have had."""
    passed = [cell for cell in plan.cells if _has_passed(run, cell)]
    comparisons = {cell.id: run.comparison(cell.id) or Comparison() for cell in plan.cells}
    of_values = {}
    of_speed = {}
    for cell in chosen:
        stored = comparisons[cell.id]
        if cell.skip:
            continue
        was_not_compared = cell not in passed
        if plan.matrix.options.compare or plan.scenarios[cell.scenario].track_cpu:
            of_values[cell.id] = stored.reference
            if was_not_compared:
                of_values[cell.id] = _would_have_had(cell, passed, comparisons, plan, same_device=False)
        if plan.fails_when_slow(cell.scenario):
            # The first release kept one reference for both purposes.
            of_speed[cell.id] = stored.timed_against or stored.reference
            if was_not_compared or (stored.pace and not of_speed[cell.id]):
                of_speed[cell.id] = _would_have_had(cell, passed, comparisons, plan, same_device=True)
    return EarlierReferences(_without_blanks(of_values), _without_blanks(of_speed))


def _has_passed(run: Run, cell: Cell) -> bool:
    return any(attempt.outcome.status == "pass" for attempt in run.attempts(cell.id))


def _would_have_had(
    cell: Cell, passed: Sequence[Cell], comparisons: dict[str, Comparison], plan: Plan, same_device: bool
) -> str:
    """A cell that was itself found at fault is no reference."""
    named: Axes = {key: (value,) for key, value in parse_settings(plan.matrix.options.reference).items()}
    sound = [other for other in passed if other is not cell and not comparisons[other.id].outcomes]
    chosen = references([*sound, cell], named, same_device)
    if cell.id in chosen:
        return chosen[cell.id].id
    # It would have been the others' reference, so any of them can check it.
    checked_by_it = [other for other, reference in chosen.items() if reference is cell]
    return min(checked_by_it, default="")


def _without_blanks(ids: dict[str, str]) -> dict[str, str]:
    return {cell: reference for cell, reference in ids.items() if reference}
