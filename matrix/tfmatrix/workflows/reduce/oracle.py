"""Whether one candidate holds: it fails at the bad end as the script did, and passes at the good one."""

import contextlib
import dataclasses
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfmatrix.engine.value_check import ValueCheck
from tfmatrix.executors.candidates import CandidateRunner, Manner, Ran
from tfmatrix.judge import prints, tolerance
from tfmatrix.judge.leeway import Leeway
from tfmatrix.judge.places.differences import differences
from tfmatrix.judge.reported import Controls, Reported
from tfmatrix.judge.tolerance import Tolerance
from tfmatrix.model.attempt import Attempt, Role
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.reduction import Candidate
from tfmatrix.model.why import Place
from tfmatrix.runtime.context import Context
from tfmatrix.shrinking.own_checks import SHOWING_BEGINS
from tfmatrix.shrinking.warmth import early_variables
from tfmatrix.workflows.reduce.likeness import Cause, Fingerprint, fingerprint, has_the_same_cause, place_of_a_hang

MISSED = 0.1
"""A candidate that fails as often as the script did is rejected at most this often."""
MOST_TRIES = 60
CLEARLY = 5
"""Printed numbers must differ by this many tolerances, so that a reduction does not end at the edge of rounding."""
LEAST_SHARE_APART = 5e-3
LEAST_APART = 1e-4
"""A shown value may be a distance from a reference, which is all rounding at a healthy end."""
TRACING_FACTOR = 3
"""Steps that are looked inside run eagerly, and get this many times as long."""


@dataclass(frozen=True)
class Demand:
    """How often a candidate must fail."""

    failures: int = 1
    tries: int = 1

    @classmethod
    def for_rate(cls, rate: float) -> "Demand":
        """One failure would let the rate sink with each lucky candidate, so a flaky script must show two."""
        if rate >= 1:
            return cls()
        for_one = math.ceil(math.log(MISSED) / math.log(1 - rate))
        return cls(2, min(2 * for_one + 1, MOST_TRIES))


@dataclass
class Oracle:
    """Its fields change only while no candidate runs."""

    context: Context
    plan: Plan
    bad: CandidateRunner
    good: CandidateRunner | None
    manner: Manner
    compares: bool
    """The failure is a difference between the two ends."""
    wanted: Fingerprint | None = None
    hangs_at: tuple[object, ...] | None = None
    """Without a good end, the place at which a hang must stay."""
    demand: Demand = field(default_factory=Demand)
    shows_in_print: bool = False
    """Plain Python prints the difference, and every candidate must keep it so."""
    shows_a_value: bool = False
    """The script's own check has given way to a line that shows its value, which must differ between the ends."""
    causes: tuple[Cause, ...] = ()
    """Why the script's numbers differ, if a look inside its first steps has found that."""

    @contextlib.contextmanager
    def runs_of(self, candidate: Candidate) -> Iterator["Runs"]:
        with tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as scratch:
            yield Runs(self, candidate, Path(scratch))

    @property
    def patience_at_the_good_end(self) -> float:
        """A short stall shows a hang soon, but could take a healthy pause for one."""
        return max(self.manner.stall, min(self.plan.matrix.options.stall, self.manner.timeout))

    def holds(self, candidate: Candidate) -> bool:
        with self.runs_of(candidate) as runs:
            if self.shows_a_value:
                return runs.values_apart() is not None and self._has_its_cause_and_draws_alike(runs)
            if self.compares:
                differs = runs.differs_in_print() if self.shows_in_print else runs.differs()
                return differs and (not self.causes or has_the_same_cause(runs.places(compares=True), self.causes))
            return self._fails_often_enough(runs) and self._passes_at_the_good_end(runs)

    def _has_its_cause_and_draws_alike(self, runs: "Runs") -> bool:
        """A place that is not confirmed is one such as other initial weights, which would outlast any fix."""
        places = runs.places(compares=False)
        return all(place.confirmed for place in places) and has_the_same_cause(places, self.causes)

    def is_the_failure(self, ran: Ran) -> bool:
        assert self.wanted
        return fingerprint(ran.outcome, ran.seen, with_numbers=bool(self.wanted.numbers)) == self.wanted

    def _fails_often_enough(self, runs: "Runs") -> bool:
        failures = 0
        for tries_left in range(self.demand.tries, 0, -1):
            if failures + tries_left < self.demand.failures:
                return False
            ran = runs.at(self.bad)
            if self.is_the_failure(ran):
                failures += 1
            elif ran.outcome.status != "pass":
                return False
            if failures == self.demand.failures:
                return self.hangs_at is None or place_of_a_hang(runs.at(self.bad, fresh=True).seen) == self.hangs_at
        return False

    def _passes_at_the_good_end(self, runs: "Runs") -> bool:
        if self.good is None:
            return True
        stall = self.patience_at_the_good_end
        tries = math.ceil(self.demand.tries / 2)
        return all(runs.at(self.good, stall=stall).outcome.status == "pass" for _ in range(tries))


class Runs:
    """The attempts of one candidate. They are also what a `ValueCheck` draws on."""

    def __init__(self, oracle: Oracle, candidate: Candidate, scratch: Path) -> None:
        self._oracle = oracle
        self._candidate = candidate
        self._variables = early_variables(candidate.source)
        self._scratch = scratch
        self._made: list[Ran] = []

    def at(self, end: CandidateRunner, **changes: object) -> Ran:
        number = len(self._made) + 1
        manner = dataclasses.replace(self._oracle.manner, number=number, **changes)  # type: ignore[arg-type]
        folder = self._scratch / str(number)
        folder.mkdir()
        ran = end.run(self._candidate, self._variables, manner, folder)
        self._made.append(ran)
        return ran

    def differs(self) -> bool:
        """Whether `--compare` would call it a mismatch."""
        oracle = self._oracle
        assert oracle.good
        if not all(self.at(end, compares=True).outcome.status == "pass" for end in (oracle.good, oracle.bad)):
            return False
        check = ValueCheck(oracle.plan, self, oracle.bad.cell, "the good end", control_cell=oracle.good.cell)
        outcomes = check.against(self.reported(self._made[0].attempt)).outcomes.values()
        return any(outcome.kind == Kind.MISMATCH for outcome in outcomes)

    def differs_in_print(self) -> bool:
        """The ends print other numbers, and not because they draw other initial weights or batches.

        For that, each end must print the same when tfmatrix chooses those for it.
        """
        oracle = self._oracle
        assert oracle.good
        good = self.at(oracle.good)
        if good.outcome.status != "pass" or not good.seen.timeline.all("printed"):
            return False
        bad = self.at(oracle.bad)
        if bad.outcome.status != "pass" or not self._prints_differ(bad, good, CLEARLY):
            return False
        for end, plain in ((oracle.good, good), (oracle.bad, bad)):
            helped = self.at(end, compares=True)
            if helped.outcome.status != "pass" or self._prints_differ(helped, plain, 1):
                return False
        return True

    def values_apart(self) -> tuple[float, float] | None:
        """The value that the candidate shows at the good end and at the bad one, if those clearly differ."""
        oracle = self._oracle
        assert oracle.good
        good = _value_shown_by(self.at(oracle.good))
        bad = None if good is None else _value_shown_by(self.at(oracle.bad))
        if good is None or bad is None or math.isclose(good, bad, rel_tol=LEAST_SHARE_APART, abs_tol=LEAST_APART):
            return None
        return good, bad

    def places(self, compares: bool) -> list[Place]:
        """Where the two ends part in the first steps. With `compares`, tfmatrix chooses their weights and batches."""
        oracle = self._oracle
        assert oracle.good
        patience = {"stall": oracle.plan.matrix.options.stall, "timeout": TRACING_FACTOR * oracle.manner.timeout}
        self.at(oracle.good, compares=compares, traced_as="good", **patience)
        bad = self.at(oracle.bad, compares=compares, traced_as="bad", **patience)
        return differences(bad.seen.timeline)

    def _prints_differ(self, one: Ran, other: Ran, factor: float) -> bool:
        ours = self.reported(one.attempt)
        theirs = self.reported(other.attempt)
        usual = tolerance.between(ours.timeline, theirs.timeline, self._oracle.plan.matrix.options)
        allowed = Tolerance(factor * usual.rtol, factor * usual.atol)
        return prints.first_mismatch(ours, theirs, Controls(theirs), allowed, Leeway(0), "") is not None

    def passes(self, cell: Cell) -> list[Attempt]:
        return self._in_role(cell, "verdict")

    def extra(self, cell: Cell, role: Role, index: int = 0) -> Attempt:
        made = self._in_role(cell, role)
        if index < len(made):
            return made[index]
        good = self._oracle.good
        end = good if good and good.cell is cell else self._oracle.bad
        return self.at(end, compares=True, role=role).attempt

    def reported(self, attempt: Attempt) -> Reported:
        ran = self._made[attempt.number - 1]
        return Reported(ran.seen.timeline, ran.folder)

    def _in_role(self, cell: Cell, role: Role) -> list[Attempt]:
        return [ran.attempt for ran in self._made if ran.attempt.cell == cell.id and ran.attempt.role == role]


def _value_shown_by(ran: Ran) -> float | None:
    """None unless it passed, and showed one finite number."""
    shown = [event["text"] for event in ran.seen.timeline.all("printed") if event["source"].startswith(SHOWING_BEGINS)]
    if ran.outcome.status != "pass" or len(shown) != 1:
        return None
    try:
        value = float(shown[0])
    except ValueError:
        return None
    return value if math.isfinite(value) else None
