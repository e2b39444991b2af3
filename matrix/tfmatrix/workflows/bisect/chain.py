"""Finds the changes that flip a result, when there are many and each trial costs an environment.

The changes are made one after another, and a binary search finds the one at which the result flips. That one is
needed. If it is not enough by itself, the search goes on among those before it.
"""

import itertools
from collections.abc import Sequence

from tfmatrix.workflows.bisect.subsets import Flips, T, smallest


def needed_changes(changes: Sequence[T], flips: Flips[T]) -> tuple[T, ...]:
    """A set that flips the result and has none to spare, given that all of `changes` together flip it."""
    found: tuple[T, ...] = ()
    rest = tuple(changes)
    has_doubtful = False
    while rest:
        low, high = _gap(rest, found, flips)
        has_doubtful |= high - low > 1
        found = rest[low:high] + found
        rest = rest[:low]
        if rest and flips(found):
            break
    if has_doubtful:
        return smallest(found, flips)
    return found


def _gap(changes: tuple[T, ...], found: tuple[T, ...], flips: Flips[T]) -> tuple[int, int]:
    """With `found`, the first `low` changes do not flip it and the first `high` do. No count between can be tested."""
    low, high = 0, len(changes)
    untestable: list[int] = []
    while True:
        tried = [low, *sorted(count for count in untestable if low < count < high), high]
        start, end = max(itertools.pairwise(tried), key=lambda pair: pair[1] - pair[0])
        if end - start == 1:
            return low, high
        middle = (start + end) // 2
        flipped = flips(changes[:middle] + found)
        if flipped is None:
            untestable.append(middle)
        elif flipped:
            high = middle
        else:
            low = middle
