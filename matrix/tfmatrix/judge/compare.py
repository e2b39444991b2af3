"""A cell's speed beside its reference's."""

from dataclasses import dataclass

from tfmatrix.model.attempt import Attempt
from tfmatrix.util import units

LEAST_STEP_DIFFERENCE = 0.005
LEAST_SCRIPT_DIFFERENCE = 3
LEAST_TOTAL_DIFFERENCE = 1


@dataclass(frozen=True)
class Pace:
    """The seconds that one thing takes in a cell and in its reference."""

    what: str
    ours: float
    theirs: float
    is_large: bool
    """The difference is more than noise, whatever the ratio."""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def describe(self, name: str) -> str:
        ours = units.duration(self.ours)
        theirs = units.duration(self.theirs)
        return f"{self.what} takes {ours}, {self.ratio:.1f} times the {theirs} in {name}."


def paces(ours: Attempt, theirs: Attempt) -> list[Pace]:
    """The pace of a step and that of the whole script, as far as both attempts were timed."""
    step = _step_pace(ours, theirs)
    trains = "step_seconds" in ours.curves
    if step and trains:
        # The tracing in the first steps would decide the pace of a whole script that trains.
        return [step]
    script = _script_pace(ours, theirs)
    return [pace for pace in (step, script) if pace]


def _step_pace(ours: Attempt, theirs: Attempt) -> Pace | None:
    if not (ours.step_seconds and theirs.step_seconds):
        return None
    lost_each_step = ours.step_seconds - theirs.step_seconds
    lost_in_all = lost_each_step * ours.steps
    is_large = lost_each_step >= LEAST_STEP_DIFFERENCE or lost_in_all >= LEAST_SCRIPT_DIFFERENCE
    return Pace("A step", ours.step_seconds, theirs.step_seconds, is_large)


def _script_pace(ours: Attempt, theirs: Attempt) -> Pace | None:
    if not (ours.script_seconds and theirs.script_seconds):
        return None
    lost = ours.script_seconds - theirs.script_seconds
    return Pace("The script", ours.script_seconds, theirs.script_seconds, is_large=lost >= LEAST_SCRIPT_DIFFERENCE)


def slow_pace(ours: Attempt, theirs: Attempt, least_ratio: float) -> Pace | None:
    for pace in paces(ours, theirs):
        if pace.is_large and pace.ratio >= least_ratio:
            return pace
    return None


def loses_little(ours: Attempt, theirs: Attempt) -> bool:
    """On a busy host, waiting for a core can triple a few short steps."""
    step = _step_pace(ours, theirs)
    if step is None:
        return False
    lost_in_all = (step.ours - step.theirs) * ours.steps
    return lost_in_all < LEAST_TOTAL_DIFFERENCE
