"""Whether one cell's numbers agree with another's. Their losses are compared first, and then their arrays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from tfmatrix.judge import arrays
from tfmatrix.judge.findings import fault
from tfmatrix.judge.reported import Reported, distance
from tfmatrix.judge.tolerance import FIRST_STEPS, Tolerance
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Step, Stream

CLOSE = 0.1
"""Losses within this share of their bound differ only by rounding."""
LEAP = 30
"""Drift does not take a loss from close to this many bounds away in one step."""


@dataclass(frozen=True)
class Agreement:
    mismatch: Outcome | None = None
    drift: str = ""
    """A note on losses that parted in a way that accuses nobody."""


@dataclass(frozen=True)
class _Pair:
    """One step in both cells."""

    step: Step
    ours: float
    theirs: float
    bound: float

    @property
    def bounds_apart(self) -> float:
        gap = distance(self.ours, self.theirs)
        if gap in (0, math.inf):
            return gap
        if not self.bound:
            return math.inf
        return gap / self.bound


def has_common_ground(ours: Reported, theirs: Reported) -> bool:
    if ours.timeline.loss_streams and theirs.timeline.loss_streams:
        return True
    return bool(ours.arrays.keys() & theirs.arrays.keys())


def agreement(ours: Reported, theirs: Reported, tolerance: Tolerance, name: str) -> Agreement:
    """`name` is the reference's, for messages.

    Once two runs have parted for an innocent reason, all that is left to compare is where their losses end.
    """
    parted_at = math.inf
    drift = ""
    for our_loop, their_loop in zip(ours.timeline.loss_streams, theirs.timeline.loss_streams, strict=False):
        pairs = list(_pairs(our_loop, their_loop, tolerance))
        first_apart = _first_apart(pairs)
        if first_apart is None:
            continue
        pair = pairs[first_apart]
        step = pair.step

        had_parted = tolerance.draws_differ or parted_at < step.time
        if not had_parted:
            if not (tolerance.precision and _is_drift(pairs, first_apart)):
                text = f"The loss at step {step.number} is {pair.ours:.6g}, and {pair.theirs:.6g} in {name}."
                return Agreement(fault(Kind.MISMATCH, text, step.number))
            drift = _describe_drift(step, name)

        unlike_ending = _unlike_ending(pairs, name)
        if unlike_ending:
            return Agreement(fault(Kind.MISMATCH, unlike_ending, step.number))
        parted_at = min(parted_at, step.time)
    mismatch = arrays.first_mismatch(ours, theirs, tolerance, name, parted_at)
    return Agreement(mismatch, drift)


def _pairs(our_loop: Stream, their_loop: Stream, tolerance: Tolerance) -> Iterator[_Pair]:
    twins = {step.number: step for step in their_loop.steps}
    for step in our_loop.steps:
        twin = twins.get(step.number)
        if twin is None or twin.loss is None or step.loss is None:
            continue
        bound = tolerance.atol + tolerance.rtol * abs(twin.loss) + step.noise + twin.noise
        yield _Pair(step, step.loss, twin.loss, bound)


def _first_apart(pairs: Sequence[_Pair]) -> int | None:
    for index, pair in enumerate(pairs):
        if pair.bounds_apart > 1:
            return index
    return None


def _is_drift(pairs: Sequence[_Pair], first_apart: int) -> bool:
    """Whether the runs began as close as rounding allows, and then parted by degrees."""
    if first_apart < FIRST_STEPS:
        return False
    if any(pair.bounds_apart > CLOSE for pair in pairs[:FIRST_STEPS]):
        return False
    furthest_before = max(pair.bounds_apart for pair in pairs[:first_apart])
    longest_leap = LEAP * max(1, furthest_before / CLOSE)
    return pairs[first_apart].bounds_apart <= longest_leap


def _describe_drift(step: Step, name: str) -> str:
    return (
        f"The loss follows {name} up to step {step.number - 1:,}, and then drifts, as rounding makes training do. "
        "From there on, only the level at which it ends was compared."
    )


def _unlike_ending(pairs: Sequence[_Pair], name: str) -> str:
    """The last fifths must be apart by half of the larger, by a quarter of the loss's fall, and by more than noise."""
    last_count = max(FIRST_STEPS, len(pairs) // 5)
    ours = [pair.ours for pair in pairs[-last_count:]]
    theirs = [pair.theirs for pair in pairs[-last_count:]]
    overlap = min(ours) <= max(theirs) and min(theirs) <= max(ours)
    if overlap:
        return ""

    our_level = median(ours)
    their_level = median(theirs)
    their_start = fmean(pair.theirs for pair in pairs[:FIRST_STEPS])
    fall = abs(their_start - their_level)
    allowed = max(abs(our_level) / 2, abs(their_level) / 2, fall / 4)
    if distance(our_level, their_level) <= allowed:
        return ""
    return f"The loss ends near {our_level:.3g}, and near {their_level:.3g} in {name}."
