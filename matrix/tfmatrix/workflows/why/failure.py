"""How the bad end fails."""

from dataclasses import dataclass

from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell
from tfmatrix.model.timeline import Timeline
from tfmatrix.workflows.bisect.probe_runner import ProbeRunner
from tfmatrix.workflows.bisect.settings import Settings


@dataclass(frozen=True)
class Sighting:
    """An attempt at one end, with its outcome once it has been held against the good end."""

    cell: Cell
    attempt: Attempt
    outcome: Outcome
    timeline: Timeline

    @property
    def failed(self) -> bool:
        return self.outcome.status == "fail"

    @property
    def fails_its_own_check(self) -> bool:
        """The script holds a result against something of its own, and tfmatrix cannot see what."""
        own = self.attempt.outcome
        if self.attempt.tests:
            own = self.outcome
        return own.kind == Kind.MISMATCH or own.raised == "AssertionError"

    @property
    def first_steps(self) -> list[int]:
        """Where each training loop begins, counted over all of them, and then the step after the last."""
        firsts = [1]
        for loop in self.timeline.hooked_training:
            firsts.append(firsts[-1] + loop.count)
        return firsts

    @property
    def onset(self) -> int:
        """The step at which the failure shows, counted over all loops. Without one, it shows after training."""
        if self.outcome.step is None:
            return self.first_steps[-1]
        for loop, first in zip(self.timeline.hooked_training, self.first_steps, strict=False):
            if loop.where == self.outcome.where and self.outcome.step <= loop.count:
                return first + self.outcome.step - 1
        return self.outcome.step


def sight(runner: ProbeRunner, settings: Settings, most_attempts: int) -> Sighting:
    """The first attempt that does not pass, or else the last."""
    cell = runner.cell(settings)
    for index in range(most_attempts):
        if index >= len(runner.attempts(settings)):
            runner.probe(settings)
        attempt = runner.attempts(settings)[index]
        outcome = runner.outcome(cell, attempt)
        if outcome.status != "pass":
            break
    return Sighting(cell, attempt, outcome, runner.evaluator.run.timeline(attempt))
