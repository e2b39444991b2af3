"""Training that runs and learns nothing."""

import math
from collections.abc import Iterator
from statistics import fmean

from tfmatrix.judge import loops
from tfmatrix.judge.findings import Case, fault, line_of
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Stream, Timeline

LEAST_LOSSES = 50
LEAST_FALL = 0.02


def find(case: Case) -> Iterator[Outcome]:
    """One fault is all that is reported."""
    timeline = case.timeline
    for loop in timeline.hooked_training:
        problem = _why_it_cannot_learn(loop)
        if problem:
            yield fault(Kind.FLAT, problem, where=loop.where)
            return
    yield from _flat_loss(timeline)


def nothing_to_look_at(timeline: Timeline) -> str:
    if _judged_loops(timeline):
        return ""
    return f"--fail-on flat needs a loop with {LEAST_LOSSES} losses. Train for longer, or give --loss."


def _why_it_cannot_learn(loop: Stream) -> str:
    recent = [loss for _, loss in loop.losses[-10:]]
    if "cross_entropy" in loop.facts and recent:
        level = fmean(recent)
        if level < -1e-3:
            return f"The cross-entropy ended at {level:.3g}, below zero. Look for labels outside 0 to 1."
    if "softmax_over_one" in loop.facts:
        return f"The predictions cannot change. {loops.why_it_learns_nothing(loop)}"
    return ""


def _flat_loss(timeline: Timeline) -> Iterator[Outcome]:
    judged = [loop for loop in _judged_loops(timeline) if _should_fall(loop, timeline)]
    levels = [_flat_level(loop, _epoch_length(loop, timeline)) for loop in judged]
    # A later stage that has converged, or a poor trial of a search, is flat beside a loop that did learn.
    if not judged or None in levels:
        return
    loop = judged[-1]
    text = f"The loss stayed near {levels[-1]:.3g} for {loop.count:,} steps."
    if loop.is_hooked:
        text += f" {loops.why_it_learns_nothing(loop)}"
    yield fault(Kind.FLAT, text.strip(), where=line_of(loop))


def _judged_loops(timeline: Timeline) -> list[Stream]:
    """The loops with enough losses to tell whether they fall."""
    return [loop for loop in loops.with_losses(timeline) if len(loop.losses) >= LEAST_LOSSES]


def _should_fall(loop: Stream, timeline: Timeline) -> bool:
    if loop.may_rise or "tunes_input" in loop.facts or loops.is_interleaved(loop, timeline):
        return False
    return loops.has_moved(loop) or not loop.is_hooked


def _epoch_length(loop: Stream, timeline: Timeline) -> int:
    """The steps in one epoch, or 0 if that is not known."""
    if loop.source == "keras":
        return _epoch_length_of_a_fit(loop, timeline)
    for input_pass in timeline.all("pass"):
        if loop.began < input_pass["t"] and input_pass["steps"]:
            return int(input_pass["steps"])
    return 0


def _epoch_length_of_a_fit(loop: Stream, timeline: Timeline) -> int:
    for fit in timeline.all("fit"):
        fitted = timeline.streams.get(fit.get("id", ""))
        if fitted is loop and fit["epochs"]:
            return int(fit["batches"] // fit["epochs"])
    return 0


def _flat_level(loop: Stream, epoch_length: int) -> float | None:
    """The level at which the loss ends, if that is where it began.

    Whole epochs are compared where they are known, since they hold the same rows however they are shuffled.
    """
    values = [loss for _, loss in loop.losses]
    if not all(map(math.isfinite, values)):
        return None
    first_count = max(5, len(values) // 20)
    last_count = len(values) // 5
    if epoch_length and 2 * epoch_length <= len(values):
        first_count = _up_to_whole_epochs(first_count, epoch_length)
        last_count = _up_to_whole_epochs(last_count, epoch_length)

    last_values = values[-last_count:]
    start = fmean(values[:first_count])
    end = fmean(last_values)
    has_fallen_at_once = values[0] > 2 * max(last_values)
    if start <= 0 or has_fallen_at_once:
        return None
    if (1 - LEAST_FALL) * start <= end <= 1.25 * start:
        return end
    return None


def _up_to_whole_epochs(steps: int, epoch_length: int) -> int:
    return epoch_length * math.ceil(steps / epoch_length)
