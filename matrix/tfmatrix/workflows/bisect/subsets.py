"""Finds the few changes, out of many, that flip a result."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
Flips = Callable[[tuple[T, ...]], bool | None]
"""Whether these changes together flip the result. None if they cannot be tested together."""
EXHAUSTIVE_UP_TO = 5


def smallest(changes: Sequence[T], flips: Flips[T]) -> tuple[T, ...]:
    """Given that all of `changes` flip the result: the smallest set that does, or for many, one with none to spare."""
    current = tuple(changes)
    parts = 2
    while len(current) > EXHAUSTIVE_UP_TO:  # delta debugging
        pieces = [current[len(current) * n // parts : len(current) * (n + 1) // parts] for n in range(parts)]
        rests = [tuple(each for each in current if each not in piece) for piece in pieces] if parts > 2 else []
        if smaller := next((trial for trial in (*pieces, *rests) if flips(trial)), None):
            current, parts = smaller, 2 if smaller in pieces else max(2, parts - 1)
        elif parts == len(current):
            return current
        else:
            parts = min(len(current), 2 * parts)
    trials = (trial for size in range(1, len(current)) for trial in itertools.combinations(current, size))
    return next((trial for trial in trials if flips(trial)), current)


def search_groups(groups: Sequence[Sequence[T]], flips: Flips[T]) -> tuple[tuple[T, ...], list[T]]:
    """The changes that flip the result, if any do, and those that could not be tested even alone."""
    pending, untestable = [tuple(group) for group in groups if group], list[T]()
    while pending:
        group = pending.pop(0)
        result = flips(group)
        if result:
            return smallest(group, flips), untestable
        if result is None and len(group) == 1:
            untestable += group
        elif result is None:
            pending[:0] = [group[: len(group) // 2], group[len(group) // 2 :]]
    return (), untestable
