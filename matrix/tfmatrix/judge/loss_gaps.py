"""One loop's losses beside the reference's, and beside the spread of the reference's own further runs."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from tfmatrix.judge.reported import distance, size_of
from tfmatrix.judge.tolerance import FIRST_STEPS, SPREADS, Tolerance
from tfmatrix.model.timeline import Step, Stream

CLOSE = 0.1
"""Losses within this share of their bound differ only by rounding."""
LEAP = 30
"""Drift does not take a loss from close to this many bounds away in one step."""
LOOKAHEAD = 10
"""A step's spread also takes in this many later steps, since a few steps can agree by luck."""
BEYOND_LUCK = 100
"""A control is this many times closer than the cell only seldom, if both differ by chance."""
LEAST_SHIFT = 0.05
"""Where chance moves the loss, a mean over all steps must differ by at least this share."""


@dataclass(frozen=True)
class Pair:
    """One step in both cells."""

    step: Step
    ours: float
    theirs: float
    bound: float
    noise: float

    @property
    def gap(self) -> float:
        return distance(self.ours, self.theirs)

    @property
    def bounds_apart(self) -> float:
        if self.gap in (0, math.inf):
            return self.gap
        if not self.bound:
            return math.inf
        return self.gap / self.bound

    @property
    def share(self) -> float:
        """The gap that rounding in the report cannot account for, as a share of the loss."""
        return max(0, self.gap - self.noise) / max(size_of(self.theirs), self.bound, 1e-30)


def pairs_of(our_loop: Stream, their_loop: Stream, tolerance: Tolerance) -> list[Pair]:
    twins = {step.number: step for step in their_loop.steps}
    pairs = []
    for step in our_loop.steps:
        twin = twins.get(step.number)
        if twin is None or twin.loss is None or step.loss is None:
            continue
        noise = step.noise + twin.noise
        bound = tolerance.atol + tolerance.rtol * abs(twin.loss) + noise
        pairs.append(Pair(step, step.loss, twin.loss, bound, noise))
    return pairs


def first_apart(pairs: Sequence[Pair]) -> int | None:
    for index, pair in enumerate(pairs):
        if pair.bounds_apart > 1:
            return index
    return None


def first_beyond_the_spread(pairs: Sequence[Pair], controls: Sequence[Sequence[Pair]]) -> int | None:
    """Each of `controls` pairs another run of the reference with its first."""
    widest_at = [0.0] * len(pairs)
    for control in controls:
        for index, pair in enumerate(control[: len(pairs)]):
            widest_at[index] = max(widest_at[index], pair.gap)
    widest_so_far = list(itertools.accumulate(widest_at, max))
    for index, pair in enumerate(pairs):
        spread = widest_so_far[min(index + LOOKAHEAD, len(pairs) - 1)]
        if pair.bounds_apart > 1 and pair.gap > SPREADS * spread:
            return index
    return None


def differs_before_any_update(pairs: Sequence[Pair], controls: Sequence[Sequence[Pair]]) -> bool:
    """A deep model magnifies rounding with each update, but that cannot excuse its very first loss."""
    first = pairs[0]
    repeats = [control[0] for control in controls]
    if not repeats or first.bounds_apart <= 1:
        return False
    return all(each.bounds_apart <= CLOSE and BEYOND_LUCK * each.gap < first.gap for each in repeats)


def is_drift(pairs: Sequence[Pair], apart: int) -> bool:
    """Whether the runs began as close as rounding allows, and then parted by degrees."""
    if apart < FIRST_STEPS:
        return False
    if any(pair.bounds_apart > CLOSE for pair in pairs[:FIRST_STEPS]):
        return False
    furthest_before = max(pair.bounds_apart for pair in pairs[:apart])
    longest_leap = LEAP * max(1, furthest_before / CLOSE)
    return pairs[apart].bounds_apart <= longest_leap


def unlike_mean(pairs: Sequence[Pair], controls: Sequence[Sequence[Pair]], name: str) -> str:
    """Chance averages out over the steps, so a shift that no single step shows can show in their mean."""
    ours = fmean(pair.ours for pair in pairs)
    theirs = fmean(pair.theirs for pair in pairs)
    spread = max(abs(fmean(pair.ours - pair.theirs for pair in control)) for control in controls)
    if not distance(ours, theirs) > SPREADS * spread + LEAST_SHIFT * abs(theirs):
        return ""
    return f"The mean loss is {ours:.3g}, and {theirs:.3g} in {name}, where other seeds move it by {spread:.2g}."


def unlike_ending(pairs: Sequence[Pair], controls: Sequence[Sequence[Pair]], name: str) -> str:
    """The last fifths must be apart by half of the larger, by a quarter of the loss's fall, and by more than noise."""
    ours, theirs = _last_fifths(pairs)
    overlap = min(ours) <= max(theirs) and min(theirs) <= max(ours)
    if overlap:
        return ""

    our_level = median(ours)
    their_level = median(theirs)
    their_start = fmean(pair.theirs for pair in pairs[:FIRST_STEPS])
    fall = abs(their_start - their_level)
    spreads = [SPREADS * distance(*map(median, _last_fifths(control))) for control in controls]
    allowed = max(abs(our_level) / 2, abs(their_level) / 2, fall / 4, *spreads)
    if distance(our_level, their_level) <= allowed:
        return ""
    return f"The loss ends near {our_level:.3g}, and near {their_level:.3g} in {name}."


def _last_fifths(pairs: Sequence[Pair]) -> tuple[list[float], list[float]]:
    last = pairs[-max(FIRST_STEPS, len(pairs) // 5) :]
    return [pair.ours for pair in last], [pair.theirs for pair in last]
