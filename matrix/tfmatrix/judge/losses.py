"""Rules on a series of losses. docs/verdicts.md states them, and why a healthy run does not trip them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

JUMP = 3
LEAST_STEPS_AFTER = 20
Series = Sequence[tuple[int, float]]


@dataclass(frozen=True)
class Divergence:
    step: int
    before: float
    after: float


def first_not_finite(series: Series) -> tuple[int, float] | None:
    """An infinity from which the loss recovers is how mixed precision finds its scale, so it does not count."""
    bad = [(step, loss) for step, loss in series if not math.isfinite(loss)]
    if bad and (any(math.isnan(loss) for _, loss in bad) or not math.isfinite(series[-1][1])):
        return bad[0]
    return None


def final_bad_run(series: Series, skips_batches: bool = False) -> tuple[int, float] | None:
    """Where the loss stopped being finite for good.

    A loop that can skip a batch may end on one, so there a run no longer than one that it came back from is let be.
    """
    recent = series[-10:]
    is_mostly_bad = len(recent) == 10 and sum(not math.isfinite(loss) for _, loss in recent) > 7
    runs = [list(run) for is_finite, run in itertools.groupby(series, _is_finite) if not is_finite]
    if not runs or (_is_finite(series[-1]) and not is_mostly_bad):
        return None
    longest_earlier = max(map(len, runs[:-1]), default=0)
    if skips_batches and len(runs[-1]) <= longest_earlier and not is_mostly_bad:
        return None
    return runs[-1][0]


def _is_finite(point: tuple[int, float]) -> bool:
    return math.isfinite(point[1])


def divergence(series: Series, may_rise: bool = False) -> Divergence | None:
    """Where a healthy loss may rise for good, as in a GAN, only a runaway counts."""
    finite = [(step, loss) for step, loss in series if math.isfinite(loss)]
    values = [loss for _, loss in finite]
    found = _runaway(values)
    if found is None and not may_rise:
        found = _jump(values) or _blown_at_once(values)
    return Divergence(finite[found[0]][0], found[1], found[2]) if found else None


def _quantile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def _runaway(values: Sequence[float]) -> tuple[int, float, float] | None:
    """The loss ends 10,000 times higher than it began, or 100 times higher having risen at nearly every step."""
    if len(values) < 8:
        return None
    start = max(abs(value) for value in values[: max(1, min(10, len(values) // 20))])
    end = median(values[-max(3, min(20, len(values) // 10)) :])
    if start == 0 or end < 100 * start or end < 10:
        return None
    # Back from the end, to where the loss was last no higher than at the start, and then to where it left its floor.
    calm = max(index for index, value in enumerate(values) if value <= start)
    rise = values[calm:]
    steady = sum(later > earlier for earlier, later in itertools.pairwise(rise)) >= 0.9 * (len(rise) - 1)
    if end < 10_000 * start and not steady:
        return None
    floor = median(values[max(0, calm - 20) : calm + 1])
    while calm > 0 and values[calm] > JUMP * floor > 0:
        calm -= 1
    onset = next((i for i in range(calm + 1, len(values)) if values[i] > JUMP * abs(floor)), calm + 1)
    return onset, floor, end


def _blown_at_once(values: Sequence[float]) -> tuple[int, float, float] | None:
    """The first loss, taken before any update, is a hundredth of the last, and no later one comes near it again."""
    if len(values) < LEAST_STEPS_AFTER or values[0] <= 0:
        return None
    first, end = values[0], median(values[-10:])
    if end < max(10, 100 * first) or min(values[5:]) < 10 * first:
        return None
    is_recovering = end < median(values[len(values) // 2 :][:10]) / 2
    onset = next(index for index, value in enumerate(values) if value > JUMP * first)
    return None if is_recovering else (onset, first, end)


def _jump(values: Sequence[float]) -> tuple[int, float, float] | None:
    """The loss leaps to three times its recent level, loses most of what was learnt, and stays there to the end."""
    count = len(values)
    if count < 2 * LEAST_STEPS_AFTER:
        return None
    window = max(10, min(50, count // 20))
    end = median(values[-window:])
    if end <= 0 or end < 0.75 * median(values[:3]):
        return None
    # The last window of steps that was still far below the final level.
    starts = range(count - LEAST_STEPS_AFTER - window // 2, -1, -max(1, window // 4))
    low = next((start for start in starts if JUMP * median(values[start : start + window]) <= end), None)
    if low is None:
        return None
    before = median(values[max(0, low - window) : low + window // 2])
    if before < 0 or JUMP * before > end:
        return None
    threshold = math.sqrt(before * end) or end / JUMP
    nearby = range(max(1, low - window // 2), min(count - LEAST_STEPS_AFTER, low + 2 * window) + 1)
    onset = min(
        nearby,
        key=lambda at: sum((values[i] > threshold) != (i >= at) for i in range(nearby[0], nearby[-1] + 1)),
        default=None,
    )
    if onset is None or onset < 10:
        return None
    while onset > 10 and values[onset - 1] > JUMP * before > 0:  # a blow-up can take a few steps to reach its level
        onset -= 1
    earlier, later = values[onset // 2 : onset], values[onset:]
    abrupt = median(later[:window]) >= JUMP * median(values[max(0, onset - window) : onset])
    apart = _quantile(later, 0.1) > _quantile(earlier[-10 * window :], 0.95)
    third = max(1, len(later) // 3)
    first, middle, last = median(later[:third]), median(later[third : 2 * third]), median(later[-third:])
    recovering = last < 0.8 * middle < 0.64 * first and last < 2 * median(values[:3])
    return (onset, before, end) if abrupt and apart and not recovering else None
