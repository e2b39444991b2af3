"""Runs settings as ordinary cells of an ordinary run, and turns their attempts into evidence."""

import contextlib
import dataclasses
from dataclasses import dataclass

from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.engine.workers import count_jobs
from tfmatrix.model.attempt import Attempt, Comparison, Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import Cell, EnvironmentSpec
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.failures import Follower
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.bisect.tally import Seen, Tally, Untestable

LOG_BYTES = 2**18
"""How much of the end of an attempt's output `--match` is held against."""


@dataclass(frozen=True)
class Probe:
    seen: Seen
    outcome: Outcome


class ProbeRunner:
    def __init__(self, planner: Planner, evaluator: Evaluator, follower: Follower, bad: Settings) -> None:
        self.planner = planner
        self.evaluator = evaluator
        self.follower = follower
        self.reference: Settings | None = None
        """The good end, against which `slow` and `mismatch` are measured."""
        self._bad_end = self.cell(bad).id

    @property
    def needs_reference(self) -> bool:
        """Whether a pass can become a failure when it is held against the good end."""
        options = self.planner.matrix.options
        return options.compare or Kind.SLOW in options.fail_on

    def cell(self, settings: Settings) -> Cell:
        return self.planner.cell(settings)

    def lock(self, settings: Settings) -> Lock | None:
        return self.evaluator.run.lock(self.cell(settings).environment)

    def is_built(self, settings: Settings) -> bool:
        specs = self.planner.plan(settings).environments.values()
        return any(self.evaluator.environments.is_built(spec) for spec in specs)

    def expect(self, present: Settings, sure: list[Settings], possible: list[Settings]) -> None:
        """Fetch what may be tried after `present`, unless nothing may run beside a probe."""
        plan = self.evaluator.plan
        if count_jobs(plan) == 1 or any(map(plan.fails_when_slow, plan.scenarios)):
            return
        self.evaluator.prefetcher.expect(self._specs_of([present]), self._specs_of(sure), self._specs_of(possible))

    def _specs_of(self, several: list[Settings]) -> list[EnvironmentSpec]:
        specs: list[EnvironmentSpec] = []
        for settings in several:
            with contextlib.suppress(UserError):
                specs += self.planner.plan(settings).environments.values()
        return specs

    def attempts(self, settings: Settings) -> list[Attempt]:
        return self.attempts_of(self.cell(settings))

    def attempts_of(self, cell: Cell) -> list[Attempt]:
        """Those that count towards the cell's verdict."""
        return [attempt for attempt in self.evaluator.records(cell) if attempt.role == "verdict"]

    def tally(self, settings: Settings) -> Tally:
        """What is known already, from this process or from the one that it resumes."""
        try:
            cell = self.cell(settings)
        except UserError as error:
            return Tally(untestable=Untestable(error.problem))
        if cell.skip:
            return Tally(untestable=Untestable(cell.skip.reason))
        tally = Tally()
        for attempt in self.attempts_of(cell):
            tally.add(self._see(cell, attempt))
        return tally

    def probe(self, settings: Settings) -> Probe:
        """Make one more attempt. A fault of the host's says nothing of the version, so it gets a second."""
        cell = self.add_to_plan(settings)
        attempt = self._attempt(cell)
        if attempt.outcome.kind == Kind.HOST:
            self.evaluator.context.events.notice(f"Trying {cell.id} once more: {attempt.outcome.message}")
            attempt = self._attempt(cell)
        seen = self._see(cell, attempt)
        return Probe(seen, self.outcome(cell, attempt))

    def _attempt(self, cell: Cell) -> Attempt:
        self.evaluator.context.stop.check()
        self.evaluator.forget_host_faults(cell)
        made = len(self.attempts_of(cell))
        self.evaluator.evaluate([cell], made + 1)
        return self.attempts_of(cell)[-1]

    def outcome(self, cell: Cell, attempt: Attempt) -> Outcome:
        """An attempt that passed may still fail in one of its tests, or beside the good end."""
        if attempt.outcome.status != "pass":
            return attempt.outcome
        if attempt.tests:
            return self.follower.outcome_of_suite(attempt)
        reference = self._reference_for(cell)
        if reference is None:
            return attempt.outcome
        comparison = self._compare(cell, reference)
        return comparison.outcomes.get(attempt.number, attempt.outcome)

    def add_to_plan(self, settings: Settings) -> Cell:
        cell = self.cell(settings)
        plan = self.evaluator.plan
        if any(planned.id == cell.id for planned in plan.cells):
            return cell
        environments = plan.environments | self.planner.plan(settings).environments
        self.evaluator.plan = dataclasses.replace(plan, cells=(*plan.cells, cell), environments=environments)
        self.evaluator.run.save_plan(self.evaluator.plan)
        return cell

    def _see(self, cell: Cell, attempt: Attempt) -> Seen:
        log = ""
        if self.follower.match:
            log = self.evaluator.run.text(f"cells/{cell.id}/{attempt.number}", "output.log", LOG_BYTES)
        outcome = self.outcome(cell, attempt)
        return self.follower.see(outcome, log, at_bad_end=cell.id == self._bad_end)

    def _reference_for(self, cell: Cell) -> Cell | None:
        """The good end, if this cell is to be held against it and it has a pass to offer."""
        if not self.needs_reference or self.reference is None:
            return None
        reference = self.cell(self.reference)
        if reference.id == cell.id:
            return None
        records = self.evaluator.records(reference)
        if not any(attempt.outcome.status == "pass" for attempt in records):
            return None
        return reference

    def _compare(self, cell: Cell, reference: Cell) -> Comparison:
        comparer = self.evaluator.comparer
        comparison = Comparison()
        if self.planner.matrix.options.compare:
            comparison = comparer.values(cell, reference)
        comparison = comparer.speed(cell, reference, comparison)
        self.evaluator.run.save_comparison(cell.id, comparison)
        return comparison
