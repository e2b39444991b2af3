"""After the cells have run: each beside its reference, with the further attempts that a fair answer needs."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tfmatrix.config.axes import parse_settings
from tfmatrix.engine.crossload import LoadCheck
from tfmatrix.engine.value_check import ValueCheck
from tfmatrix.judge import checks, compare
from tfmatrix.judge.findings import fault
from tfmatrix.judge.references import references
from tfmatrix.judge.reported import Reported
from tfmatrix.model.attempt import Attempt, Comparison, Role
from tfmatrix.model.baseline import BASELINE, Baseline
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Axes
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.store.attempt_files import read_timeline
from tfmatrix.store.run import Run
from tfmatrix.subjects.table import kind_of

NONE_TO_TIME_AGAINST = (
    "--fail-on slow found no other passing cell to time this one against. Add a version to compare with."
)
NONE_TO_COMPARE_WITH = (
    "--compare found no other passing cell to serve as this one's reference. Add a version or a device that passes."
)
KEPT_FOR_LATER = "Its numbers were not compared tonight. They are kept for the night on which its versions move."


@dataclass(frozen=True)
class Comparer:
    plan: Plan
    run: Run
    attempts: Callable[[Cell], list[Attempt]]
    again: Callable[[Cell, Role], Attempt]
    """Gives one more attempt of a cell."""

    def comparisons(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Comparison]]:
        """Each cell of which a comparison has something to say."""
        if self.plan.is_a_crossload:
            return LoadCheck(self.plan, self.run, self).comparisons(cells)
        return self._with_references(cells)

    def _with_references(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Comparison]]:
        options = self.plan.matrix.options
        named: Axes = {key: (value,) for key, value in parse_settings(options.reference).items()}
        comparable = [cell for cell in cells if self._is_comparable(cell)]
        for_values = _as_before(self.plan.references, references(comparable, named), comparable)
        for_speed = _as_before(self.plan.speed_references, references(comparable, named, same_device=True), comparable)
        value_references = {reference.id for reference in for_values.values()}
        # It is no fault of a reference's that the cells which were to be held against it failed in other ways.
        runnable = [cell for cell in cells if not cell.skip]
        meant = _as_before(self.plan.references, references(runnable, named), runnable)
        value_references |= {reference.id for reference in meant.values()}
        speed_references = {reference.id for reference in for_speed.values()}

        for cell in comparable:
            found = Comparison()
            if cell.id in for_values:
                if self._compares_values(cell, for_values[cell.id]):
                    found = self.values(cell, for_values[cell.id])
            elif options.compare and (baseline := self.run.baseline(cell.id)):
                found = self.values_beside_its_past(cell, baseline)
            elif options.compare and cell.id not in value_references:
                found = self._without_a_reference(cell)

            if cell.id in for_speed:
                found = self.speed(cell, for_speed[cell.id], found)
            elif cell.id not in speed_references:
                found = self._untimed(cell, found, NONE_TO_TIME_AGAINST)

            if found != Comparison():
                yield cell, found

    def passes(self, cell: Cell) -> list[Attempt]:
        counted = [attempt for attempt in self.attempts(cell) if attempt.role == "verdict"]
        return [attempt for attempt in counted if attempt.outcome.status == "pass"]

    def reported(self, attempt: Attempt) -> Reported:
        folder = self.run.attempt_folder(attempt.cell, attempt.number)
        return Reported(self.run.timeline(attempt), folder)

    def unchecked(self, cell: Cell, found: Comparison, reason: str) -> Comparison:
        """Make an error of each pass in which the comparison has found no fault so far."""
        errors = {attempt.number: checks.not_checked(reason) for attempt in self.passes(cell)}
        return dataclasses.replace(found, outcomes=errors | found.outcomes)

    def _is_comparable(self, cell: Cell) -> bool:
        is_suite = kind_of(self.plan.scenarios[cell.scenario]).has_tests
        return bool(self.passes(cell)) and not is_suite

    def _compares_values(self, cell: Cell, reference: Cell) -> bool:
        if self.plan.matrix.options.compare:
            return True
        tracks_cpu = bool(self.plan.scenarios[cell.scenario].track_cpu)
        return tracks_cpu and cell.on_gpu and not reference.on_gpu

    def values(self, cell: Cell, reference: Cell) -> Comparison:
        """The cell's numbers beside the reference's."""
        name = _name(reference, cell)
        theirs = self.reported(self.passes(reference)[0])
        check = ValueCheck(self.plan, self, cell, name, control_cell=reference)
        return dataclasses.replace(check.against(theirs), reference=reference.id)

    def values_beside_its_past(self, cell: Cell, baseline: Baseline) -> Comparison:
        """The old versions are not built again, so the cell's own further runs show what chance does."""
        folder = self.run.baseline_folder(cell.id)
        check = ValueCheck(self.plan, self, cell, baseline.name, control_cell=cell)
        return dataclasses.replace(check.against(Reported(read_timeline(folder), folder)), reference=BASELINE)

    def _without_a_reference(self, cell: Cell) -> Comparison:
        if self.plan.is_a_night:
            return Comparison(notes=(KEPT_FOR_LATER,))
        return self.unchecked(cell, Comparison(), NONE_TO_COMPARE_WITH)

    def extra(self, cell: Cell, role: Role, index: int = 0) -> Attempt:
        """One of the cell's attempts in this role. It is made now, unless the run already holds it."""
        held = [attempt for attempt in self.attempts(cell) if attempt.role == role]
        if index < len(held):
            return held[index]
        return self.again(cell, role)

    def speed(self, cell: Cell, reference: Cell, found: Comparison) -> Comparison:
        """Add the cell's speed beside the reference's to what was `found` so far."""
        fails_when_slow = self.plan.fails_when_slow(cell.scenario)
        if Kind.SLOW in self.plan.scenarios[cell.scenario].ignore and not fails_when_slow:
            return found
        name = _name(reference, cell)
        if fails_when_slow:
            found = dataclasses.replace(found, timed_against=reference.id)
        ours = self.passes(cell)
        theirs = self.passes(reference)[0]

        # Neighbours on the host may be the whole cause, so both cells are then timed alone.
        had_neighbours = not all(attempt.alone for attempt in (*ours, theirs))
        if had_neighbours and self._slow_paces(ours, theirs):
            loses_little = all(compare.loses_little(attempt, theirs) for attempt in ours)
            if loses_little and not fails_when_slow:  # A note on so little is not worth two more runs.
                return _with_pace(found, compare.paces(ours[0], theirs)[0], name)
            theirs = self.extra(reference, "timing")
            timed = self.extra(cell, "timing")
            ours = [dataclasses.replace(timed, number=attempt.number) for attempt in ours]

        slow = self._slow_paces(ours, theirs)
        paces = [*slow.values(), *compare.paces(ours[0], theirs)]
        if not paces:
            return self._untimed(cell, found, f"--fail-on slow could time neither this cell nor {name}.")
        found = _with_pace(found, paces[0], name)
        if not slow:
            return found
        if not fails_when_slow:
            return dataclasses.replace(found, notes=(*found.notes, f"slow: {found.pace}"))
        faults = {number: fault(Kind.SLOW, pace.describe(name)) for number, pace in slow.items()}
        return dataclasses.replace(found, reference=found.reference or reference.id, outcomes=faults | found.outcomes)

    def _slow_paces(self, ours: Sequence[Attempt], theirs: Attempt) -> dict[int, compare.Pace]:
        """The pace of each attempt that is slow, by its number."""
        slow = {}
        for attempt in ours:
            pace = compare.slow_pace(attempt, theirs, self.plan.matrix.options.slow_ratio)
            if pace:
                slow[attempt.number] = pace
        return slow

    def _untimed(self, cell: Cell, found: Comparison, reason: str) -> Comparison:
        """Only the user's own `--fail-on` makes this an error. A scenario's holds for whatever grid it is run in."""
        if Kind.SLOW not in self.plan.matrix.options.fail_on:
            return found
        return self.unchecked(cell, found, reason)


def _as_before(earlier: dict[str, str], chosen: dict[str, Cell], comparable: Sequence[Cell]) -> dict[str, Cell]:
    """A rerun holds each cell against its earlier reference, or against none if that no longer passes."""
    if not earlier:
        return chosen
    cells = {cell.id: cell for cell in comparable}
    return {cell: cells[reference] for cell, reference in earlier.items() if cell in cells and reference in cells}


def _with_pace(found: Comparison, pace: compare.Pace, name: str) -> Comparison:
    return dataclasses.replace(found, pace=pace.describe(name), slow_ratio=round(pace.ratio, 2))


def _name(reference: Cell, cell: Cell) -> str:
    """The reference, by what sets it apart. Python mostly follows from the rest, so it is named only on its own."""
    differing = {key: value for key, value in reference.axes.items() if cell.axes.get(key) != value}
    if not differing:
        return reference.id
    if len(differing) > 1:
        differing.pop("python", None)
    return "the cell with " + " and ".join(f"{key}={value}" for key, value in differing.items())
