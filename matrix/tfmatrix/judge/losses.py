"""Rules on a series of losses. docs/verdicts.md states them, and why a healthy run does not trip them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

JUMP = 3
LEAST_STEPS_AFTER = 20
LEAST_LOSSES_OF_A_RUNAWAY = 8
EARLIEST_JUMP = 10
Point = tuple[int, float]
"""A step and its loss."""
Series = Sequence[Point]


@dataclass(frozen=True)
class Divergence:
    step: int
    before: float
    after: float


@dataclass(frozen=True)
class _Rise:
    onset: int
    """The index of the first raised loss, among the finite ones."""
    before: float
    after: float


def first_not_finite(series: Series) -> Point | None:
    """An infinity from which the loss recovers is how mixed precision finds its scale, so it does not count."""
    bad = [point for point in series if not _is_finite(point)]
    if not bad:
        return None
    has_nan = any(math.isnan(loss) for _, loss in bad)
    if has_nan or not _is_finite(series[-1]):
        return bad[0]
    return None


def final_bad_run(series: Series, skips_batches: bool = False) -> Point | None:
    """Where the loss stopped being finite for good.

    A loop that can skip a batch may end on one, so there a run no longer than one that it came back from is let be.
    """
    runs = _bad_runs(series)
    if not runs:
        return None
    *earlier_runs, last_run = runs
    if _ends_mostly_bad(series):
        return last_run[0]
    if _is_finite(series[-1]):
        return None
    longest_earlier = max(map(len, earlier_runs), default=0)
    if skips_batches and len(last_run) <= longest_earlier:
        return None
    return last_run[0]


def _bad_runs(series: Series) -> list[list[Point]]:
    runs = itertools.groupby(series, _is_finite)
    return [list(run) for is_finite, run in runs if not is_finite]


def _ends_mostly_bad(series: Series) -> bool:
    recent = series[-10:]
    bad = [point for point in recent if not _is_finite(point)]
    return len(recent) == 10 and len(bad) > 7


def _is_finite(point: Point) -> bool:
    _, loss = point
    return math.isfinite(loss)


def divergence(series: Series, may_rise: bool = False) -> Divergence | None:
    """Where a healthy loss may rise for good, as in a GAN, only a runaway counts."""
    finite = [point for point in series if _is_finite(point)]
    steps = [step for step, _ in finite]
    values = [loss for _, loss in finite]
    patterns = [_runaway]
    if not may_rise:
        patterns += [_jump, _blown_at_once, _blown_and_fallen_back]
    for pattern in patterns:
        rise = pattern(values)
        if rise:
            return Divergence(steps[rise.onset], rise.before, rise.after)
    return None


def _runaway(values: Sequence[float]) -> _Rise | None:
    """The loss ends 10,000 times higher than it began, or 100 times higher having risen at nearly every step."""
    if len(values) < LEAST_LOSSES_OF_A_RUNAWAY:
        return None
    start, end = _start_and_end(values)
    if not _ends_far_higher(start, end):
        return None

    calm = _last_calm(values, start)
    if end < 10_000 * start and not _rises_steadily(values[calm:]):
        return None
    return _rise_after(calm, values, end)


def _blown_and_fallen_back(values: Sequence[float]) -> _Rise | None:
    """The loss peaks at a million times its start, and still ends 100 times higher than it began.

    Optimizers that scale their steps, such as Adam, often fall back part of the way from an explosion.
    """
    if len(values) < 2 * LEAST_STEPS_AFTER:
        return None
    start, end = _start_and_end(values)
    if not _ends_far_higher(start, end):
        return None
    peak = max(values)
    if peak < 1e6 * start or peak < 1000 * end:
        return None
    before_the_peak = values[: values.index(peak)]
    return _rise_after(_last_calm(before_the_peak, start), values, end)


def _start_and_end(values: Sequence[float]) -> tuple[float, float]:
    first_count = _clamp(len(values) // 20, 1, 10)
    last_count = _clamp(len(values) // 10, 3, 20)
    start = max(abs(value) for value in values[:first_count])
    end = median(values[-last_count:])
    return start, end


def _ends_far_higher(start: float, end: float) -> bool:
    return start > 0 and end >= max(10, 100 * start)


def _last_calm(values: Sequence[float], start: float) -> int:
    """The index at which the loss was last no higher than at the start."""
    return max(index for index, value in enumerate(values) if value <= start)


def _rise_after(calm: int, values: Sequence[float], end: float) -> _Rise:
    floor = median(values[max(0, calm - 20) : calm + 1])
    return _Rise(_where_it_left(floor, values, calm), floor, end)


def _rises_steadily(values: Sequence[float]) -> bool:
    rises = sum(later > earlier for earlier, later in itertools.pairwise(values))
    return rises >= 0.9 * (len(values) - 1)


def _where_it_left(floor: float, values: Sequence[float], calm: int) -> int:
    """The loss may have left its floor well before it passed its starting value, so this first goes further back."""
    while calm > 0 and values[calm] > JUMP * floor > 0:
        calm -= 1
    for index in range(calm + 1, len(values)):
        if values[index] > JUMP * abs(floor):
            return index
    return calm + 1


def _blown_at_once(values: Sequence[float]) -> _Rise | None:
    """The first loss, taken before any update, is a hundredth of the last, and no later one comes near it again."""
    if len(values) < LEAST_STEPS_AFTER or values[0] <= 0:
        return None
    first = values[0]
    end = median(values[-10:])
    if end < max(10, 100 * first):
        return None
    if min(values[5:]) < 10 * first:
        return None
    second_half = values[len(values) // 2 :]
    is_recovering = end < median(second_half[:10]) / 2
    if is_recovering:
        return None
    onset = min(index for index, value in enumerate(values) if value > JUMP * first)
    return _Rise(onset, first, end)


def _jump(values: Sequence[float]) -> _Rise | None:
    """The loss leaps to three times its recent level, loses most of what was learnt, and stays there to the end."""
    if len(values) < 2 * LEAST_STEPS_AFTER:
        return None
    window = _clamp(len(values) // 20, 10, 50)
    start = median(values[:3])
    end = median(values[-window:])
    if end <= 0 or end < 0.75 * start:
        return None

    low = _last_low_window(values, window, end)
    if low is None:
        return None
    before = median(values[max(0, low - window) : low + window // 2])
    if before < 0 or JUMP * before > end:
        return None

    onset = _best_split(values, low, window, _between(before, end))
    if onset is None or onset < EARLIEST_JUMP:
        return None
    # A blow-up can take a few steps to reach its level.
    while onset > EARLIEST_JUMP and values[onset - 1] > JUMP * before > 0:
        onset -= 1

    if not (_is_abrupt(values, onset, window) and _stays_apart(values, onset, window)):
        return None
    if _is_recovering(values[onset:], start):
        return None
    return _Rise(onset, before, end)


def _last_low_window(values: Sequence[float], window: int, end: float) -> int | None:
    """The start of the last window of steps that was still far below the final level."""
    latest = len(values) - LEAST_STEPS_AFTER - window // 2
    stride = max(1, window // 4)
    for start in range(latest, -1, -stride):
        level = median(values[start : start + window])
        if JUMP * level <= end:
            return start
    return None


def _between(low_level: float, high_level: float) -> float:
    """The geometric mean parts the two levels, unless the lower one is 0."""
    mean = math.sqrt(low_level * high_level)
    if mean:
        return mean
    return high_level / JUMP


def _best_split(values: Sequence[float], low: int, window: int, threshold: float) -> int | None:
    """The index near the low window that best parts the losses under the threshold from those over it."""
    first = max(1, low - window // 2)
    last = min(len(values) - LEAST_STEPS_AFTER, low + 2 * window)
    nearby = range(first, last + 1)

    def misplaced(split: int) -> int:
        high_before = sum(value > threshold for value in values[first:split])
        low_after = sum(value <= threshold for value in values[split : last + 1])
        return high_before + low_after

    return min(nearby, key=misplaced, default=None)


def _is_abrupt(values: Sequence[float], onset: int, window: int) -> bool:
    just_before = values[max(0, onset - window) : onset]
    just_after = values[onset : onset + window]
    return median(just_after) >= JUMP * median(just_before)


def _stays_apart(values: Sequence[float], onset: int, window: int) -> bool:
    """Nearly all of the later losses are above nearly all of the earlier ones, so that noise cannot account for it."""
    earlier = values[onset // 2 : onset]
    recent = earlier[-10 * window :]
    later = values[onset:]
    return _quantile(later, 0.1) > _quantile(recent, 0.95)


def _is_recovering(later: Sequence[float], start: float) -> bool:
    """Each third of what followed the jump is clearly below the one before, and the last is near the start."""
    third = max(1, len(later) // 3)
    first = median(later[:third])
    middle = median(later[third : 2 * third])
    last = median(later[-third:])
    is_falling = last < 0.8 * middle < 0.64 * first
    return is_falling and last < 2 * start


def _quantile(values: Sequence[float], share: float) -> float:
    index = min(len(values) - 1, int(share * len(values)))
    return sorted(values)[index]


def _clamp(count: int, least: int, most: int) -> int:
    return max(least, min(most, count))
