"""Training that runs and learns nothing, and the likely reason."""

import math
from collections.abc import Iterator
from statistics import fmean

from tfmatrix.judge.findings import fault, has_moved, is_interleaved
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.timeline import Stream, Timeline

LEAST_LOSSES = 50
LEAST_FALL = 0.02
REASONS = {
    "frozen": "The model has no trainable weights.",
    "softmax_over_one": "The model ends in a softmax over one unit, which is always 1; use a sigmoid.",
    "zero_gradients": "The gradients are all zero or None.",
}


def likely_reason(loop: Stream) -> str:
    for fact, reason in REASONS.items():
        if fact in loop.facts:
            return reason
    rates = {look.rate for look in loop.looks if look.n and look.rate is not None}
    if rates == {0}:
        return "The learning rate is 0."
    if not has_moved(loop):
        if "applied" not in loop.facts:
            return "The gradients were never applied."
        return "Look for zero gradients, a rate of 0, or an optimizer that was given other variables."
    late = [look for look in loop.looks if look.n > loop.count / 2 and look.changed]
    if late and all(look.changed == 1 and look.variables > 2 for look in late):
        return f"Only {late[-1].first_changed} still changes, so the units before it are dead or cut off."
    return ""


def judged_loops(timeline: Timeline) -> list[Stream]:
    """The loops with enough losses to tell whether they fall."""
    return [loop for loop in timeline.loss_streams if loop.trains and len(loop.losses) >= LEAST_LOSSES]


def flat_losses(timeline: Timeline) -> Iterator[Outcome]:
    for loop in timeline.hooked_training:
        recent = [loss for _, loss in loop.losses[-10:]]
        if "cross_entropy" in loop.facts and recent and fmean(recent) < -1e-3:
            text = f"The cross-entropy ended at {fmean(recent):.3g}, below zero. Look for labels outside 0 to 1."
            yield fault("flat", text, where=loop.where)
            return
        if "softmax_over_one" in loop.facts:
            yield fault("flat", f"The predictions cannot change. {likely_reason(loop)}", where=loop.where)
            return
    loops = [loop for loop in judged_loops(timeline) if _should_fall(loop, timeline)]
    levels = [_flat_level(loop, _epoch_length(loop, timeline)) for loop in loops]
    # A later stage that has converged, or a poor trial of a search, is flat beside a loop that did learn.
    if loops and None not in levels:
        loop = loops[-1]
        text = f"The loss stayed near {levels[-1]:.3g} for {loop.count:,} steps."
        reason = likely_reason(loop) if loop.is_hooked else ""
        yield fault("flat", f"{text} {reason}".strip(), where=loop.where if loop.is_hooked else "")


def _should_fall(loop: Stream, timeline: Timeline) -> bool:
    if loop.may_rise or "tunes_input" in loop.facts or is_interleaved(loop, timeline):
        return False
    return has_moved(loop) or not loop.is_hooked


def _epoch_length(loop: Stream, timeline: Timeline) -> int | None:
    fits = (fit for fit in timeline.all("fit") if timeline.streams.get(fit.get("id", "")) is loop and fit["epochs"])
    lengths = [fit["batches"] // fit["epochs"] for fit in fits]
    if loop.source != "keras":
        lengths = [each["steps"] for each in timeline.all("pass") if loop.began < each["t"] and each["steps"]]
    return lengths[0] if lengths and lengths[0] else None


def _flat_level(loop: Stream, epoch_length: int | None) -> float | None:
    """Whole epochs are compared where they are known, since they hold the same rows however they are shuffled."""
    values = [loss for _, loss in loop.losses]
    if not all(map(math.isfinite, values)):
        return None
    first, last = max(5, len(values) // 20), len(values) // 5
    if epoch_length and 2 * epoch_length <= len(values):
        first, last = (epoch_length * math.ceil(count / epoch_length) for count in (first, last))
    start, end = fmean(values[:first]), fmean(values[-last:])
    has_fallen_at_once = values[0] > 2 * max(values[-last:])
    is_flat = start > 0 and (1 - LEAST_FALL) * start <= end <= 1.25 * start
    return end if is_flat and not has_fallen_at_once else None
