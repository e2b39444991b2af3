"""Finds the few changes, out of many, that flip a result."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
Flips = Callable[[tuple[T, ...]], bool | None]
"""Whether these changes together flip the result. None if they cannot be tested together."""
EXHAUSTIVE_UP_TO = 5


def smallest(changes: Sequence[T], flips: Flips[T]) -> tuple[T, ...]:
    """The smallest set that flips the result, given that all of `changes` together do.

    Many changes are first narrowed by delta debugging, so the set has none to spare but may not be the smallest.
    """
    current = tuple(changes)
    parts = 2
    while len(current) > EXHAUSTIVE_UP_TO:
        pieces = _split(current, parts)
        if piece := _first_that_flips(pieces, flips):
            current = piece
            parts = 2
        elif rest := _first_that_flips(_complements(current, pieces), flips):
            current = rest
            parts = max(2, parts - 1)
        elif parts == len(current):
            return current
        else:
            parts = min(len(current), 2 * parts)
    return _smallest_of_few(current, flips)


def _split(changes: tuple[T, ...], parts: int) -> list[tuple[T, ...]]:
    cuts = [len(changes) * part // parts for part in range(parts + 1)]
    return [changes[start:end] for start, end in itertools.pairwise(cuts)]


def _complements(changes: tuple[T, ...], pieces: list[tuple[T, ...]]) -> list[tuple[T, ...]]:
    """What is left without each piece. Two halves are each other's complement, and so give nothing new to try."""
    if len(pieces) == 2:
        return []
    complements = []
    for piece in pieces:
        complements.append(tuple(change for change in changes if change not in piece))
    return complements


def _first_that_flips(trials: Iterable[tuple[T, ...]], flips: Flips[T]) -> tuple[T, ...] | None:
    for trial in trials:
        if flips(trial):
            return trial
    return None


def _smallest_of_few(changes: tuple[T, ...], flips: Flips[T]) -> tuple[T, ...]:
    for size in range(1, len(changes)):
        subset = _first_that_flips(itertools.combinations(changes, size), flips)
        if subset:
            return subset
    return changes


@dataclass(frozen=True)
class Sifted(Generic[T]):
    guilty: tuple[T, ...]
    """The changes that flip the result, if any do."""
    untestable: list[T]
    """Those that could not be tested even alone."""


def search_groups(groups: Sequence[Sequence[T]], flips: Flips[T]) -> Sifted[T]:
    """Try each group as a whole, and halve any that cannot be tested. The first that flips the result ends it."""
    pending = deque(tuple(group) for group in groups if group)
    untestable: list[T] = []
    while pending:
        group = pending.popleft()
        flipped = flips(group)
        if flipped:
            return Sifted(smallest(group, flips), untestable)
        if flipped is False:
            continue
        if len(group) == 1:
            untestable += group
        else:
            first_half, second_half = _split(group, 2)
            pending.appendleft(second_half)
            pending.appendleft(first_half)
    return Sifted((), untestable)
