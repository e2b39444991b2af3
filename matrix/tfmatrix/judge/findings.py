"""What a rule is given, and what it finds."""

from dataclasses import dataclass

from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Stream, Timeline

ALLOWED = "This kind is allowed, so it is only a note."


@dataclass(frozen=True)
class Case:
    """What a rule looks at."""

    seen: Observation
    on_gpu: bool = False
    has_finished: bool = False
    """The script ran to its end, so what it has not done, it never will."""

    @property
    def timeline(self) -> Timeline:
        return self.seen.timeline


@dataclass(frozen=True)
class Trouble:
    """Something that went wrong in a loop or a result, before asking whether the script kept it."""

    outcome: Outcome
    time: float = 0
    model: str = ""
    loop: Stream | None = None
    result: str = ""
    """`validation`, `evaluation` or `prediction`, where the trouble is in one."""
    excuse: str = ""
    """It is set where the rule itself can see that the script came through."""
    can_be_dropped: bool = True


@dataclass(frozen=True)
class Finding:
    """A fault, with all that decides whether it fails the cell."""

    outcome: Outcome
    excuse: str = ""
    """Why this is only a note."""
    is_note: bool = False
    """Its kind is a note, and neither `--fail-on` nor the scenario names it."""


def fault(kind: str, message: str, step: int | None = None, where: str = "") -> Outcome:
    """A failure whose signature is its kind alone."""
    return Outcome("fail", kind, message, signature=str(kind), where=where, step=step)


def error(kind: Kind, message: str) -> Outcome:
    """An outcome that says nothing of the scenario, and whose signature is its kind alone."""
    return Outcome("error", kind, message, signature=str(kind))


def in_loop(kind: Kind, message: str, step: int | None, loop: Stream, excuse: str = "") -> Trouble:
    outcome = fault(kind, message, step, line_of(loop))
    return Trouble(outcome, time=loop.ended, model=loop.model, loop=loop, excuse=excuse)


def line_of(loop: Stream) -> str:
    """The user's line to blame for a loop. Only a loop that the probe saw for itself has one."""
    if loop.is_hooked:
        return loop.where
    return ""
