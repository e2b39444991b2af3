"""Finds the boundary in a row of versions, when the failure may be flaky and some versions cannot be tested.

Position 0 is the good end and the last is the bad one. Each probe is the one that tells the most about the boundary
for what it costs. The choice rests on the tallies and on no memory of its own, which is how a search resumes.
"""

import copy
import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tfmatrix.workflows.bisect.belief import (
    Belief,
    Gap,
    believe,
    is_contradicted,
    observed_rate,
    risks_of_another_failure,
)
from tfmatrix.workflows.bisect.tally import Seen, Tally

RAREST_RATE = 0.25
"""A bad end is tried often enough to show a failure this rare, before it is said to pass."""
CONFIRMATIONS = 2
"""The least number of attempts on each side of the boundary."""
MOST_ATTEMPTS = 400
MOST_WITH_CONFIRMATIONS = 2 * MOST_ATTEMPTS
MOST_WASTED = 5
"""A version that has shown the failure is not tried again once it has gone wrong in other ways this often."""
NEGLIGIBLE_GAIN = 1e-9
GOOD_END = 0
STEPS_AHEAD = 2

Conclusion = Literal[
    "found", "range", "good-end-fails", "bad-end-passes", "untestable-end", "inconsistent", "undecided"
]


@dataclass(frozen=True)
class Answer:
    outcome: Conclusion
    good: int
    bad: int
    confidence: float = 0
    rate: float = 1

    @property
    def untested(self) -> range:
        return range(self.good + 1, self.bad)


@dataclass(frozen=True)
class Outlook:
    sure: list[int]
    """The positions that come next, in order."""
    possible: list[int]
    """One of these comes after them."""


def attempts_to_clear(rate: float, confidence: float) -> int:
    """How many passes in a row show that a failure of this rate is gone."""
    if rate >= 1:
        return 1
    return math.ceil(math.log(1 - confidence) / math.log(1 - rate))


@dataclass
class Search:
    tallies: list[Tally]
    confidence: float = 0.98
    least_at_ends: int = 1
    prior: Sequence[float] = ()
    """How likely each position is to be the first bad one, in any unit. They are equal by default."""
    cost: Callable[[int], float] = lambda position: 1.0
    """The cost of the first attempt at a position, where any further attempt costs 1."""
    _belief: Belief | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not self.prior:
            self.prior = [1.0] * len(self.tallies)

    def run(self, probe: Callable[[int], Seen]) -> Answer:
        while True:
            step = self.next()
            if isinstance(step, Answer):
                return step
            self.tallies[step].add(probe(step))

    def next(self) -> int | Answer:
        """The position to try now, or the answer."""
        step = self._check_ends()
        if step is not None:
            return step
        self._belief = believe(self.tallies, self.prior)
        gap = self._belief.likeliest
        tries = sum(tally.tries for tally in self.tallies)
        if gap.chance >= self._threshold and tries < MOST_WITH_CONFIRMATIONS + 2 * self.least_at_ends:
            return self._confirm(gap)
        if tries >= MOST_ATTEMPTS:
            return self._answer("undecided", gap)
        position = self._most_telling(self._belief)
        if self.tallies[position].wasted >= MOST_WASTED:
            return self._answer("undecided", gap)
        return position

    def outlook(self, position: int) -> Outlook:
        """What may be tried after this position. An answer that would end the search is taken not to come."""
        sure: list[int] = []
        search = self
        for _ in range(STEPS_AHEAD):
            branches = search._branches(position)
            if len(branches) != 1:
                return Outlook(sure, list(branches))
            position, search = branches.popitem()
            sure.append(position)
        return Outlook(sure, [])

    def _branches(self, position: int) -> dict[int, "Search"]:
        """The search after a failure there, and after a pass, each by the position that it would try next."""
        branches = {}
        for seen in self._likely_answers(position):
            search = dataclasses.replace(self, tallies=copy.deepcopy(self.tallies))
            search.tallies[position].add(seen)
            step = search.next()
            if not isinstance(step, Answer):
                branches[step] = search
        return branches

    def _likely_answers(self, position: int) -> list[bool]:
        """A version that has given one answer, or is the bad end, is expected to give that answer."""
        tally = self.tallies[position]
        if tally.failures or position == len(self.tallies) - 1:
            return [True]
        if tally.passes:
            return [False]
        return [True, False]

    @property
    def steps_left(self) -> int:
        """An estimate, as of the latest choice of a position."""
        if self._belief is None:
            return CONFIRMATIONS
        return math.ceil(self._belief.doubt) + CONFIRMATIONS

    @property
    def _threshold(self) -> float:
        """Half of the allowed doubt is kept back, since luck can make a flaky failure look steady."""
        return 1 - (1 - self.confidence) / 2

    def _check_ends(self) -> int | Answer | None:
        """An end to try, or why the ends will not do. None once they are as the user said."""
        bad_end = len(self.tallies) - 1
        good = self.tallies[GOOD_END]
        bad = self.tallies[bad_end]
        if good.failures:
            return Answer("good-end-fails", GOOD_END, bad_end)
        if good.untestable or bad.untestable:
            return Answer("untestable-end", GOOD_END, bad_end)
        if bad.tries < self.least_at_ends:
            return bad_end
        if good.attempts < self.least_at_ends:
            return GOOD_END
        if bad.failures:
            return None
        if bad.passes < attempts_to_clear(RAREST_RATE, self.confidence):
            return bad_end
        return Answer("bad-end-passes", GOOD_END, bad_end)

    def _confirm(self, gap: Gap) -> int | Answer:
        """A side of the gap that needs another attempt, or the answer once neither does."""
        if self.tallies[gap.good].passes < self._passes_needed(gap):
            return gap.good
        if is_contradicted(self.tallies[gap.bad :]):
            return self._answer("inconsistent", gap)
        bad = self.tallies[gap.bad]
        is_confirmed = bad.attempts >= CONFIRMATIONS or bad.wasted >= MOST_WASTED
        if not is_confirmed or not bad.failures:
            return gap.bad
        if gap.bad == gap.good + 1:
            return self._answer("found", gap)
        return self._answer("range", gap)

    def _passes_needed(self, gap: Gap) -> int:
        if gap.good != GOOD_END:
            return CONFIRMATIONS
        # The model takes the good end on trust, so beside the boundary it must earn that by itself.
        rate = observed_rate(self.tallies[gap.bad :])
        passes = max(CONFIRMATIONS, attempts_to_clear(rate, self.confidence))
        return min(MOST_ATTEMPTS, passes)

    def _answer(self, outcome: Conclusion, gap: Gap) -> Answer:
        rate = observed_rate(self.tallies[gap.bad :])
        return Answer(outcome, gap.good, gap.bad, gap.chance, rate)

    def _most_telling(self, belief: Belief) -> int:
        """A version that is likely to fail in another way would tell nothing, which makes it a poor probe."""
        risks = risks_of_another_failure(self.tallies)
        scores = {}
        for position, gain in belief.gains():
            if gain > NEGLIGIBLE_GAIN and self.tallies[position].wasted < MOST_WASTED:
                chance_of_a_verdict = 1 - risks.get(position, 0)
                scores[position] = gain * chance_of_a_verdict / self._price(position)
        if not scores:
            return belief.testable[-1]
        return max(scores, key=scores.__getitem__)

    def _price(self, position: int) -> float:
        if self.tallies[position].attempts:
            return 1
        return self.cost(position)
