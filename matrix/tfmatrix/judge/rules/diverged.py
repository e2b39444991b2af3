"""Training whose loss or weights blew up, and stayed up."""

from collections.abc import Iterator

from tfmatrix.judge import loops, losses
from tfmatrix.judge.findings import Case, Trouble, in_loop
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Stream, Timeline

LEAST_EXPLODED_WEIGHT = 1e6


def find(case: Case) -> Iterator[Trouble]:
    return troubles(case.timeline)


def troubles(timeline: Timeline) -> Iterator[Trouble]:
    for loop in loops.with_losses(timeline):
        yield from _diverged_loss(loop, timeline)
    for loop in timeline.hooked_training:
        yield from _exploded_weights(loop, timeline)


def _diverged_loss(loop: Stream, timeline: Timeline) -> Iterator[Trouble]:
    may_rise = loop.may_rise or loops.is_interleaved(loop, timeline)
    jump = losses.divergence(loop.losses, may_rise)
    if jump is None:
        return
    at = loops.name_step(jump.step, loop, timeline)
    text = f"The loss left {jump.before:.3g} at {at}, stayed up, and ended near {jump.after:.3g}."
    yield in_loop(Kind.DIVERGED, text, jump.step, loop)


def _exploded_weights(loop: Stream, timeline: Timeline) -> Iterator[Trouble]:
    """This is for a loop whose loss the script hardly reads.

    Descent does not multiply weights by 100 in its second half.
    """
    if len(loop.losses) >= losses.LEAST_LOSSES_OF_A_RUNAWAY:
        return
    looks = loops.own_looks(loop, timeline)
    if not looks or looks[-1].largest < LEAST_EXPLODED_WEIGHT:
        return
    last = looks[-1]
    halfway = loops.halfway_look(looks, last)
    if halfway is None or halfway.n < 4:
        return
    if last.largest >= 100 * halfway.largest:
        at = loops.name_step(last.n, loop, timeline)
        text = f"The largest weight grew from {halfway.largest:.3g} at step {halfway.n} to {last.largest:.3g} at {at}."
        yield in_loop(Kind.DIVERGED, text, halfway.n, loop)
