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
from tfmatrix.judge.reported import Controls, Reported
from tfmatrix.judge.tolerance import Tolerance
from tfmatrix.model.attempt import Attempt, Role
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.reduction import Candidate
from tfmatrix.runtime.context import Context
from tfmatrix.shrinking.warmth import early_variables
from tfmatrix.workflows.reduce.likeness import Fingerprint, fingerprint, place_of_a_hang

MISSED = 0.1
"""A candidate that fails as often as the script did is rejected at most this often."""
MOST_TRIES = 60
CLEARLY = 5
"""Printed numbers must differ by this many tolerances, so that a reduction does not end at the edge of rounding."""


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

    @contextlib.contextmanager
    def runs_of(self, candidate: Candidate) -> Iterator["Runs"]:
        with tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as scratch:
            yield Runs(self, candidate, Path(scratch))

    def holds(self, candidate: Candidate) -> bool:
        with self.runs_of(candidate) as runs:
            if self.shows_in_print:
                return runs.differs_in_print()
            if self.compares:
                return runs.differs()
            return self._fails_often_enough(runs) and self._passes_at_the_good_end(runs)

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
        stall = max(self.manner.stall, min(self.plan.matrix.options.stall, self.manner.timeout))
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
