"""What a rule found, and the words that tell a reader where."""

from dataclasses import dataclass

from tfmatrix.model.attempt import Outcome
from tfmatrix.model.timeline import Look, Stream, Timeline

ALLOWED = "This kind is allowed, so it is only a note."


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
    """Set where the rule itself can see that the script came through."""
    can_be_dropped: bool = True


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    excuse: str = ""
    """Why this is only a note."""
    is_note: bool = False
    """Its kind is a note unless `--fail-on` names it."""


def fault(kind: str, message: str, step: int | None = None, where: str = "") -> Outcome:
    return Outcome("fail", kind, message, kind, where, step)


def in_loop(kind: str, message: str, step: int | None, loop: Stream, excuse: str = "") -> Trouble:
    where = loop.where if loop.is_hooked else ""
    return Trouble(fault(kind, message, step, where), loop.ended, loop.model, loop, excuse=excuse)


def name_step(step: int, loop: Stream, timeline: Timeline) -> str:
    """Each loop counts from 1, so in a script with several, the step alone does not say where to look."""
    loops = timeline.hooked_training
    if len(loops) < 2 or not (loop.is_hooked and loop.trains and loop.where):
        return f"step {step}"
    from_this_line = [each for each in loops if each.where == loop.where]
    named = f"step {step} of the loop at {loop.where}"
    if len(from_this_line) == 1:
        return named
    position = next(number for number, each in enumerate(from_this_line, 1) if each is loop)
    return f"{named} (run {position} of {len(from_this_line)})"


def own_looks(loop: Stream, timeline: Timeline) -> list[Look]:
    """The looks at a loop's weights, up to where a later loop went on with the same model."""
    successors = (each for each in timeline.hooked_training if loop.model and each.model == loop.model)
    taken_over = min((each.began for each in successors if each.began > loop.ended), default=float("inf"))
    return [look for look in loop.looks if look.t < taken_over]


def has_moved(loop: Stream) -> bool:
    return any(look.changed for look in loop.looks)


def is_interleaved(loop: Stream, timeline: Timeline) -> bool:
    """Whether another loop takes steps between this one's, as a GAN's two do."""
    if not loop.is_hooked:
        return False
    overlapping = (
        other
        for other in timeline.hooked_training
        if other is not loop and other.began < loop.ended and loop.began < other.ended
    )
    least = len(loop.steps) / 10
    return any(sum(loop.began < step.time < loop.ended for step in other.steps) > least for other in overlapping)
