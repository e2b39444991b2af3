"""The questions that several rules ask about a script's loops."""

import math

from tfmatrix.model.timeline import Look, Step, Stream, Timeline

LEAST_TIMED_STEPS = 8
STILLNESS_REASONS = {
    "frozen": "The model has no trainable weights.",
    "softmax_over_one": "The model ends in a softmax over one unit, which is always 1; use a sigmoid.",
    "zero_gradients": "The gradients are all zero or None.",
}


def name_step(step: int, loop: Stream, timeline: Timeline) -> str:
    """Each loop counts from 1, so in a script with several, the step alone does not say where to look."""
    loops = timeline.hooked_training
    has_a_line = loop.is_hooked and loop.trains and loop.where
    if len(loops) < 2 or not has_a_line:
        return f"step {step}"
    named = f"step {step} of the loop at {loop.where}"
    runs_of_the_line = [id(other) for other in loops if other.where == loop.where]
    if len(runs_of_the_line) == 1:
        return named
    position = runs_of_the_line.index(id(loop)) + 1
    return f"{named} (run {position} of {len(runs_of_the_line)})"


def with_losses(timeline: Timeline) -> list[Stream]:
    """The training loops whose losses are judged."""
    return [loop for loop in timeline.loss_streams if loop.trains]


def steps_after_tracing(loop: Stream) -> list[Step]:
    """The first two steps include tracing, so their time says nothing of the rest."""
    return loop.steps[2:]


def step_durations(loop: Stream) -> list[float]:
    return [step.seconds for step in steps_after_tracing(loop) if step.seconds]


def share_a_model(one: Stream, other: Stream) -> bool:
    """Whether the two are known to train the same weights."""
    return bool(one.model) and one.model == other.model


def own_looks(loop: Stream, timeline: Timeline) -> list[Look]:
    """The looks at a loop's weights, up to where a later loop went on with the same model."""
    taken_over = math.inf
    for other in timeline.hooked_training:
        if share_a_model(loop, other) and other.began > loop.ended:
            taken_over = min(taken_over, other.began)
    return [look for look in loop.looks if look.t < taken_over]


def halfway_look(looks: list[Look], last: Look) -> Look | None:
    """The latest look in the first half of the steps up to `last`."""
    for look in reversed(looks):
        if look.n <= last.n / 2:
            return look
    return None


def has_moved(loop: Stream) -> bool:
    return any(look.changed for look in loop.looks)


def is_interleaved(loop: Stream, timeline: Timeline) -> bool:
    """Whether another loop takes steps between this one's, as a GAN's two do."""
    if not loop.is_hooked:
        return False
    least_steps = len(loop.steps) / 10
    others = [other for other in timeline.hooked_training if other is not loop]
    return any(_steps_during(loop, other) > least_steps for other in others)


def _steps_during(loop: Stream, other: Stream) -> int:
    """How many steps the other loop took while this one ran."""
    overlaps = other.began < loop.ended and loop.began < other.ended
    if not overlaps:
        return 0
    return sum(loop.began < step.time < loop.ended for step in other.steps)


def why_it_learns_nothing(loop: Stream) -> str:
    """The likely reason, or nothing if none shows."""
    for fact, reason in STILLNESS_REASONS.items():
        if fact in loop.facts:
            return reason
    rates = {look.rate for look in loop.looks if look.n and look.rate is not None}
    if rates == {0}:
        return "The learning rate is 0."
    if has_moved(loop):
        return _dead_units(loop)
    if "applied" not in loop.facts:
        return "The gradients were never applied."
    return "Look for zero gradients, a rate of 0, or an optimizer that was given other variables."


def _dead_units(loop: Stream) -> str:
    late_changes = [look for look in loop.looks if look.n > loop.count / 2 and look.changed]
    if not late_changes:
        return ""
    if all(look.changed == 1 and look.variables > 2 for look in late_changes):
        return f"Only {late_changes[-1].first_changed} still changes, so the units before it are dead or cut off."
    return ""
