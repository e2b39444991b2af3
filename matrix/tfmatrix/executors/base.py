"""What the evaluator needs from a way of making attempts."""

from dataclasses import dataclass
from typing import Protocol

from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.model.attempt import Attempt, Role
from tfmatrix.model.plan import Cell, Plan


@dataclass(frozen=True)
class Assignment:
    """One attempt that is to be made."""

    cell: Cell
    held: HeldEnvironment
    number: int
    role: Role = "verdict"


class Executor(Protocol):
    def make(self, assignment: Assignment) -> Attempt:
        """Make the attempt, and leave its files in the folder that `Run.begin_attempt` gives. The caller records it.

        Several threads call this at once. A cell that cannot be tried is an attempt too, whose outcome says why.
        It raises `Cancelled` if the run is interrupted.
        """

    def close(self) -> None:
        """End whatever it has left running."""


def needs_quiet(plan: Plan, assignment: Assignment) -> bool:
    """Whether the attempt's speed counts, so that nothing may run beside it."""
    return assignment.role == "timing" or plan.fails_when_slow(assignment.cell.scenario)
