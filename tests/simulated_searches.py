"""Searches over made-up rows of versions."""

import random
from dataclasses import dataclass

from tfmatrix.workflows.bisect.search import Answer, Search
from tfmatrix.workflows.bisect.tally import Tally, Untestable


@dataclass
class Searched:
    answer: Answer
    probes: list[int]


def search(size, behaviour, **options):
    """`behaviour` gives what an attempt at a position shows."""
    probes = []

    def probe(position):
        probes.append(position)
        return behaviour(position)

    tallies = [Tally() for _ in range(size)]
    answer = Search(tallies, **options).run(probe)
    return Searched(answer, probes)


def failing_from(first_bad, untestable=(), rate=1, chance=None):
    chance = chance or random.Random(0)

    def behaviour(position):
        if position in untestable:
            return Untestable()
        return position >= first_bad and chance.random() < rate

    return behaviour
