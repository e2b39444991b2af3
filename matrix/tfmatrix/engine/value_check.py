"""Holding one cell's numbers against a reference's, with the further runs that it takes to be sure."""

import dataclasses
from dataclasses import dataclass
from typing import Protocol

from tfmatrix.judge import checks, tolerance
from tfmatrix.judge.findings import ALLOWED
from tfmatrix.judge.reported import Controls, Reported
from tfmatrix.judge.values import Agreement, agreement, common_ground
from tfmatrix.model.attempt import Attempt, Comparison, Outcome, Role
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.report.phrases import listed
from tfmatrix.util import units

MOST_CONTROLS = 4
QUIET = 0.1
"""A control within this share of the tolerance shows that neither chance nor rounding moves the script's numbers."""
ONLY_WITHOUT_DROPOUT = "This shows only with dropout and random layers turned off in both cells."


class Attempts(Protocol):
    def passes(self, cell: Cell) -> list[Attempt]: ...

    def extra(self, cell: Cell, role: Role, index: int = 0) -> Attempt: ...

    def reported(self, attempt: Attempt) -> Reported: ...


class _NoSecondPass(Exception):
    """A further run that the comparison needed did not pass. The text is that run's message."""


@dataclass(frozen=True)
class _Settled:
    found: Agreement
    controls: int
    """How many further runs it took."""


@dataclass(frozen=True)
class ValueCheck:
    plan: Plan
    attempts: Attempts
    cell: Cell
    name: str
    """The reference's, for messages."""
    control_cell: Cell
    """The cell whose further runs show what chance does. It is the reference, unless that can no longer run."""

    def against(self, theirs: Reported) -> Comparison:
        ours_by_number = {
            attempt.number: self.attempts.reported(attempt) for attempt in self.attempts.passes(self.cell)
        }
        if not all(common_ground(ours, theirs) for ours in ours_by_number.values()):
            return self._with_nothing_in_common()
        try:
            return self._compare(ours_by_number, theirs)
        except _NoSecondPass as failure:
            problem = f"It differs from {self.name}, but the second run that would confirm that did not pass."
            return self._unchecked(f"{problem} {failure}")

    def _with_nothing_in_common(self) -> Comparison:
        text = (
            f"There is no loss, prediction or printed number to compare with {self.name}. "
            "Print a result, or give --loss."
        )
        if not self.plan.matrix.options.compare:  # Only the scenario asked for this check.
            return Comparison(notes=(text,))
        return self._unchecked(text)

    def _unchecked(self, reason: str) -> Comparison:
        return Comparison(
            outcomes={each.number: checks.not_checked(reason) for each in self.attempts.passes(self.cell)}
        )

    def _compare(self, ours_by_number: dict[int, Reported], theirs: Reported) -> Comparison:
        our_first = next(iter(ours_by_number.values()))
        allowed = self._tolerance(our_first, theirs)
        notes = list(tolerance.remarks(allowed, our_first.timeline, theirs.timeline))
        mismatches: dict[int, Outcome] = {}
        rests_on_chance = False
        for number, ours in ours_by_number.items():
            settled = self._settle(ours, theirs, allowed, "control")
            mismatch = settled.found.mismatch
            if settled.found.drift:
                notes.append(settled.found.drift)
            if settled.controls and not mismatch:
                rests_on_chance = True
                notes.append(self._within_the_spread(settled.controls))
                mismatch = self._without_dropout(ours, theirs, allowed, notes)
            if mismatch and settled.found.holds_for_any_seed:
                mismatches[number] = mismatch
            elif mismatch:
                mismatches[number] = _saying_how(mismatch, ours, theirs)

        notes = list(dict.fromkeys(notes))
        if not mismatches:
            closely = ", as closely as chance allows," if rests_on_chance else ""
            agreed = f"Agrees with {self.name}{closely} in {listed(common_ground(our_first, theirs), 'and')}."
            return Comparison(notes=tuple(notes), agreed=agreed)
        if Kind.MISMATCH in self.plan.matrix.options.allow:
            first_mismatch = next(iter(mismatches.values()))
            return Comparison(notes=(*notes, f"mismatch: {first_mismatch.message} {ALLOWED}"))
        return Comparison(outcomes=mismatches, notes=tuple(notes))

    def _tolerance(self, ours: Reported, theirs: Reported) -> tolerance.Tolerance:
        options = self.plan.matrix.options
        track_cpu = self.plan.scenarios[self.cell.scenario].track_cpu
        if track_cpu and not options.compare:
            return tolerance.Tolerance(track_cpu, track_cpu)
        return tolerance.between(ours.timeline, theirs.timeline, options)

    def _settle(self, ours: Reported, theirs: Reported, allowed: tolerance.Tolerance, role: Role) -> _Settled:
        """Add runs of the control cell until they explain the difference, or show that they never will."""
        centre = theirs
        if self.control_cell is self.cell:
            centre = ours
        strict = tolerance.Tolerance(QUIET * allowed.rtol, QUIET * allowed.atol)
        controls: list[Reported] = []
        found = agreement(ours, theirs, allowed, self.name)
        while found.mismatch and not found.holds_for_any_seed and len(controls) < MOST_CONTROLS:
            controls.append(self._further_run(self.control_cell, role, len(controls)))
            found = agreement(ours, theirs, allowed, self.name, Controls(centre, controls))
            is_quiet = not any(agreement(control, centre, strict, "").mismatch for control in controls)
            if is_quiet or found.is_settled:
                break
        return _Settled(found, len(controls))

    def _further_run(self, cell: Cell, role: Role, index: int = 0) -> Reported:
        attempt = self._repeat_that_serves(cell, role, index) or self.attempts.extra(cell, role, index)
        if attempt.outcome.status != "pass":
            raise _NoSecondPass(attempt.outcome.message)
        return self.attempts.reported(attempt)

    def _repeat_that_serves(self, cell: Cell, role: Role, index: int) -> Attempt | None:
        """A control differs from a plain repeat only in the weights and draws that tfmatrix chooses."""
        first, *repeats = self.attempts.passes(cell)
        timeline = self.attempts.reported(first).timeline
        would_differ = tolerance.has_draws(timeline) or tolerance.was_helped(timeline)
        if role != "control" or would_differ or index >= len(repeats):
            return None
        return repeats[index]

    def _within_the_spread(self, controls: int) -> str:
        runs = units.plural(controls + 1, "run")
        return (
            f"Chance, such as dropout's, moves this script's numbers: {runs} of one cell disagree with each other "
            f"as much as it does with {self.name}."
        )

    def _without_dropout(
        self, ours: Reported, theirs: Reported, allowed: tolerance.Tolerance, notes: list[str]
    ) -> Outcome | None:
        """Dropout hides any difference that is smaller than its own effect, so both cells run once more without it."""
        can_run_both = self.plan.matrix.options.compare and self.control_cell is not self.cell
        if not can_run_both or not tolerance.has_draws(ours.timeline, theirs.timeline):
            return None
        try:
            their_undrawn = self._further_run(self.control_cell, "undrawn")
            our_undrawn = self._further_run(self.cell, "undrawn")
            settled = self._settle(our_undrawn, their_undrawn, allowed, "undrawn-control")
        except _NoSecondPass:
            notes.append("The script does not pass with dropout turned off, so a small difference would go unseen.")
            return None
        mismatch = settled.found.mismatch
        if mismatch:
            return dataclasses.replace(mismatch, message=f"{mismatch.message} {ONLY_WITHOUT_DROPOUT}")
        if not settled.controls:
            notes.append("With dropout and random layers turned off in both cells, they agree.")
        return None


def _saying_how(mismatch: Outcome, ours: Reported, theirs: Reported) -> Outcome:
    if not tolerance.was_helped(ours.timeline, theirs.timeline):
        return mismatch
    return dataclasses.replace(mismatch, message=f"{mismatch.message} {tolerance.FOUND_WITH_HELP}")
