"""After the cells have run: each beside its reference, with the further attempts that a fair answer needs."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tfmatrix.config.axes import parse_settings
from tfmatrix.judge import checks, compare, tolerance
from tfmatrix.judge.findings import ALLOWED, fault
from tfmatrix.judge.values import Reported, agreement, has_common_ground
from tfmatrix.model.attempt import Attempt, Comparison, Role
from tfmatrix.model.matrix import Axes
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.store.run import Run

NO_REFERENCE = "--fail-on slow found no other passing cell to time this one against. Add a version to compare with."


@dataclass(frozen=True)
class Comparer:
    plan: Plan
    run: Run
    attempts: Callable[[Cell], list[Attempt]]
    again: Callable[[Cell, Role], Attempt]

    def comparisons(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Comparison]]:
        options = self.plan.matrix.options
        named: Axes = {key: (value,) for key, value in parse_settings(options.reference).items()}
        passing = [cell for cell in cells if self._passes(cell) and self.plan.scenarios[cell.scenario].kind != "pytest"]
        for_values = compare.references(passing, named)
        for_speed = compare.references(passing, named, same_device=True)
        chosen = {reference.id for reference in for_values.values()}
        timed_against = {reference.id for reference in for_speed.values()}
        for cell in passing:
            found = Comparison()
            if cell.id in for_values:
                found = self._values(cell, for_values[cell.id])
            elif options.compare and cell.id not in chosen:
                found = Comparison(notes=("--compare found no other passing cell to serve as this one's reference.",))
            if cell.id in for_speed:
                found = self.speed(cell, for_speed[cell.id], found)
            elif cell.id not in timed_against:
                found = self._untimed(cell, found, NO_REFERENCE)
            if found != Comparison():
                yield cell, found

    def _passes(self, cell: Cell) -> list[Attempt]:
        return [a for a in self.attempts(cell) if a.role == "verdict" and a.outcome.status == "pass"]

    def _reported(self, attempt: Attempt) -> Reported:
        return Reported(self.run.timeline(attempt), self.run.attempt_folder(attempt.cell, attempt.number))

    def _values(self, cell: Cell, reference: Cell) -> Comparison:
        tracking = self.plan.scenarios[cell.scenario].track_cpu
        if self.plan.matrix.options.compare or (tracking and cell.on_gpu and not reference.on_gpu):
            return self.values(cell, reference)
        return Comparison()

    def values(self, cell: Cell, reference: Cell) -> Comparison:
        options, name = self.plan.matrix.options, _name(reference, cell)
        theirs = self._reported(self._passes(reference)[0])
        reported = {attempt.number: self._reported(attempt) for attempt in self._passes(cell)}
        if not all(has_common_ground(each, theirs) for each in reported.values()):
            note = f"There are no losses or arrays to compare with {name}. --loss can read a loss from the output."
            return Comparison(reference.id, notes=(note,))
        ours = next(iter(reported.values()))
        allowed = tolerance.between(cell, reference, ours.timeline, theirs.timeline, options)
        if (tracking := self.plan.scenarios[cell.scenario].track_cpu) and not options.compare:
            allowed = tolerance.Tolerance(tracking, tracking)
        notes = list(tolerance.remarks(allowed, ours.timeline, theirs.timeline))
        found = {number: agreement(each, theirs, allowed, name) for number, each in reported.items()}
        outcomes = {number: each.mismatch for number, each in found.items() if each.mismatch}
        if not outcomes:
            notes += [each.drift for each in found.values() if each.drift][:1]
            return Comparison(reference.id, notes=(*notes, *_unequal_lengths(ours, theirs, name)))
        others = [a for a in self.attempts(reference) if a.role != "timing" and a.outcome.status == "pass"][1:]
        second = self._reported(others[0] if others else self.again(reference, "control"))
        same_draws = dataclasses.replace(allowed, draws_differ=False)
        if unsteady := agreement(second, theirs, same_draws, "its first run").mismatch:
            note = f"Two runs of the reference ({name}) disagree with each other, so no mismatch is reported."
            return Comparison(reference.id, notes=(f"{note} {unsteady.message} Seed the script.",))
        if "mismatch" in options.allow:
            note = f"mismatch: {next(iter(outcomes.values())).message} {ALLOWED}"
            return Comparison(reference.id, notes=(*notes, note))
        return Comparison(reference.id, outcomes, tuple(notes))

    def speed(self, cell: Cell, reference: Cell, found: Comparison) -> Comparison:
        scenario, name = self.plan.scenarios[cell.scenario], _name(reference, cell)
        fails, least_ratio = self.plan.fails_when_slow(cell.scenario), self.plan.matrix.options.slow_ratio
        if "slow" in scenario.ignore and not fails:
            return found
        ours, theirs = self._passes(cell), self._passes(reference)[0]
        seems_slow = any(compare.slow_pace(attempt, theirs, least_ratio) for attempt in ours)
        had_neighbours = not all(attempt.alone for attempt in (*ours, theirs))  # which may be the whole cause
        if seems_slow and had_neighbours:
            if not fails and all(compare.loses_little(attempt, theirs) for attempt in ours):
                return _with_pace(found, compare.paces(ours[0], theirs), name)  # not worth two more runs
            theirs, timed = self._timed(reference), self._timed(cell)
            ours = [dataclasses.replace(timed, number=attempt.number) for attempt in ours]
        slow = {each.number: pace for each in ours if (pace := compare.slow_pace(each, theirs, least_ratio))}
        measured = [*slow.values(), *compare.paces(ours[0], theirs)]
        if not measured:
            return self._untimed(cell, found, f"--fail-on slow could time neither this cell nor {name}.")
        found = _with_pace(found, measured, name)
        if slow and fails:
            outcomes = {number: fault("slow", pace.describe(name)) for number, pace in slow.items()}
            return dataclasses.replace(
                found, reference=found.reference or reference.id, outcomes=outcomes | found.outcomes
            )
        return dataclasses.replace(found, notes=(*found.notes, f"slow: {found.pace}")) if slow else found

    def _untimed(self, cell: Cell, found: Comparison, reason: str) -> Comparison:
        """Only the user's own `--fail-on` makes this an error. A scenario's holds for whatever grid it is run in."""
        if "slow" not in self.plan.matrix.options.fail_on:
            return found
        outcomes = {attempt.number: checks.not_checked(reason) for attempt in self._passes(cell)}
        return dataclasses.replace(found, outcomes=outcomes | found.outcomes)

    def _timed(self, cell: Cell) -> Attempt:
        return next((a for a in self.attempts(cell) if a.role == "timing"), None) or self.again(cell, "timing")


def _unequal_lengths(ours: Reported, theirs: Reported, name: str) -> Iterator[str]:
    own, other = (sum(len(stream.losses) for stream in each.timeline.loss_streams) for each in (ours, theirs))
    if own != other:
        yield f"This has {own:,} losses and {name} has {other:,}; only their common steps were compared."


def _with_pace(found: Comparison, paces: Sequence[compare.Pace], name: str) -> Comparison:
    return dataclasses.replace(found, pace=paces[0].describe(name), slow_ratio=round(paces[0].ratio, 2))


def _name(reference: Cell, cell: Cell) -> str:
    differing = [key for key, value in reference.axes.items() if cell.axes.get(key) != value]
    shown = [key for key in differing if key != "python"] or differing
    return "the cell with " + " and ".join(f"{key}={reference.axes[key]}" for key in shown) if shown else reference.id
