"""How many passes it takes to show that a switch has ended a failure which does not come every time."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tfmatrix.workflows.bisect.tally import Tally

T = TypeVar("T")
CHANCE = 0.002
"""A switch that does nothing may pass that often in a row. It is small, since a dozen switches get the chance."""
MOST_ATTEMPTS = 60


def passes_needed(failures: int, passes: int) -> int:
    """The counts are those of cells that have the fault. Its rate is unknown, and starts from Jeffreys' prior."""
    chance = 1.0
    needed = 0
    while chance > CHANCE and needed <= MOST_ATTEMPTS:
        chance *= (passes + needed + 0.5) / (failures + passes + needed + 1)
        needed += 1
    return needed


def confirmed(
    candidates: Sequence[T], others: Sequence[T], tally: Callable[[T], Tally], try_again: Callable[[T], None]
) -> list[T]:
    """The candidates that pass as often as the failure's rate needs. `others` are cells that have the fault.

    A candidate that fails in the end has the fault too. Its passes then raise the bar for the rest.
    """
    while True:
        faulty = [each for each in map(tally, (*others, *candidates)) if each.failures]
        needed = passes_needed(sum(each.failures for each in faulty), sum(each.passes for each in faulty))
        clean = [each for each in candidates if tally(each).passes == tally(each).tries]
        unproven = [each for each in clean if tally(each).passes < min(needed, MOST_ATTEMPTS)]
        if not unproven:
            return [each for each in clean if tally(each).passes >= needed]
        try_again(min(unproven, key=lambda each: tally(each).passes))
