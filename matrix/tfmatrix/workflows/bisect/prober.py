"""Turns settings into ordinary cells of an ordinary run, and their attempts into evidence."""

import dataclasses
from dataclasses import dataclass, field

from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.attempt import Attempt, Comparison, Outcome
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.planner import make_plan
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.failures import Follower
from tfmatrix.workflows.bisect.search import Seen, Tally, Untestable

Settings = dict[str, str]
LOG_BYTES = 2**18


@dataclass
class Planner:
    """The one cell that some settings name, on top of the matrix's fixed axes."""

    matrix: Matrix
    index: Index
    host: Host
    scenarios: dict[str, Scenario]
    _plans: dict[frozenset[tuple[str, str]], Plan] = field(default_factory=dict)

    def plan(self, settings: Settings) -> Plan:
        key = frozenset(settings.items())
        if key not in self._plans:
            axes = self.matrix.axes | {name: (value,) for name, value in settings.items()}
            if self.host.cards and axes.setdefault("device", ("gpu",)) == ("gpu",):
                axes.setdefault("gpu", (self.host.cards[0].model,))
            options = dataclasses.replace(self.matrix.options, reference=(), only=())  # the good end is the reference
            matrix = dataclasses.replace(self.matrix, axes=axes, options=options, include=(), exclude=(), known=())
            matrix = dataclasses.replace(matrix, shard=None)
            plan = make_plan(matrix, self.index, self.host, scenarios=self.scenarios)
            if len(plan.cells) > 1:
                first, second = plan.cells[:2]
                varied = next((k for k, value in first.axes.items() if second.axes.get(k) != value), None)
                if varied is None:
                    raise UserError("A bisection follows one scenario.", "Name just one.")
                group, dot, name = varied.partition(".")
                flag = f"--{group} {name}=" if dot else f"{varied}="
                problem = f"A bisection holds the other axes still, and {varied} has several values."
                raise UserError(problem, f"Choose one, such as {flag}{first.axes[varied]}.")
            self._plans[key] = plan
        return self._plans[key]


class ProbeRunner:
    def __init__(self, planner: Planner, evaluator: Evaluator, follower: Follower, bad: Settings) -> None:
        self.planner = planner
        self.evaluator = evaluator
        self.follower = follower
        self.reference: Settings | None = None
        """The good end, against which `slow` and `mismatch` are measured."""
        self._bad_end = self.cell(bad).id

    def cell(self, settings: Settings) -> Cell:
        return self.planner.plan(settings).cells[0]

    def lock(self, settings: Settings) -> Lock | None:
        return self.evaluator.run.lock(self.cell(settings).environment)

    def is_built(self, settings: Settings) -> bool:
        return any(map(self.evaluator.environments.is_built, self.planner.plan(settings).environments.values()))

    def attempts(self, settings: Settings) -> list[Attempt]:
        return [attempt for attempt in self.evaluator.records(self.cell(settings)) if attempt.role == "verdict"]

    def tally(self, settings: Settings) -> Tally:
        """What is known already, from this process or from the one that it resumes."""
        tally = Tally()
        try:
            cell = self.cell(settings)
        except UserError as error:
            return Tally(untestable=Untestable(error.problem))
        if cell.skip:
            return Tally(untestable=Untestable(cell.skip.reason))
        for attempt in self.attempts(settings):
            tally.add(self._see(cell, attempt))
        return tally

    def probe(self, settings: Settings) -> tuple[Seen, Outcome]:
        """One more attempt."""
        cell = self._enrol(settings)
        self.evaluator.evaluate([cell], len(self.attempts(settings)) + 1)
        attempt = self.attempts(settings)[-1]
        return self._see(cell, attempt), self.outcome(cell, attempt)

    def _enrol(self, settings: Settings) -> Cell:
        evaluator, single = self.evaluator, self.planner.plan(settings)
        plan, cell = evaluator.plan, single.cells[0]
        if all(cell.id != other.id for other in plan.cells):
            environments = plan.environments | single.environments
            evaluator.plan = dataclasses.replace(plan, cells=(*plan.cells, cell), environments=environments)
            evaluator.run.save_plan(evaluator.plan)
        return cell

    def _see(self, cell: Cell, attempt: Attempt) -> Seen:
        log = ""
        if self.follower.match:
            log = self.evaluator.run.text(f"cells/{cell.id}/{attempt.number}", "output.log", LOG_BYTES)
        return self.follower.see(self.outcome(cell, attempt), log, at_bad_end=cell.id == self._bad_end)

    def outcome(self, cell: Cell, attempt: Attempt) -> Outcome:
        if attempt.tests and attempt.outcome.status == "pass":
            return self._of_suite(attempt)
        options = self.evaluator.plan.matrix.options
        if attempt.outcome.status != "pass" or not (options.compare or "slow" in options.fail_on):
            return attempt.outcome
        reference = self.cell(self.reference) if self.reference is not None else cell
        if reference.id == cell.id or not any(a.outcome.status == "pass" for a in self.evaluator.records(reference)):
            return attempt.outcome
        comparer = self.evaluator.comparer
        found = comparer.speed(cell, reference, comparer.values(cell, reference) if options.compare else Comparison())
        self.evaluator.run.save_comparison(cell.id, found)
        return found.outcomes.get(attempt.number, attempt.outcome)

    def _of_suite(self, attempt: Attempt) -> Outcome:
        """A suite fails as its followed test does, or else as its first failing test."""
        bad = [
            dataclasses.replace(
                test.outcome,
                message=f"{test.name}: {test.outcome.message}",
                signature=f"{test.outcome.signature} in {test.name}",
            )
            for test in attempt.tests
            if test.outcome.status in ("fail", "error")
        ]
        target = self.follower.target
        followed = (each for each in bad if target and each.signature == target.signature)
        return next(followed, None) or next(iter(bad), attempt.outcome)
