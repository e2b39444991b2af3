"""Finds the boundary in a row of versions, when the failure may be flaky and some versions cannot be tested.

Position 0 is the good end and the last is the bad one. The model: versions before the boundary never fail, and those
from it on fail at one unknown rate. Each probe is the one that tells the most about the boundary for what it costs.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

STEADY_PRIOR = 0.5
RATES = [(1.0, STEADY_PRIOR), *(((n + 0.5) / 20, (1 - STEADY_PRIOR) / 20) for n in range(20))]
RAREST_RATE = 0.25
"""A bad end is tried often enough to show a failure this rare, before it is said to pass."""
CONFIRMATIONS = 2
MOST_ATTEMPTS = 400


@dataclass(frozen=True)
class Untestable:
    reason: str = ""
    other_failure: str = ""
    """The signature of a different failure, if that is why."""


Conclusion = Literal[
    "found", "range", "good-end-fails", "bad-end-passes", "untestable-end", "inconsistent", "undecided"
]
Seen = bool | Untestable
"""True is the failure that is being followed, and False is a pass."""


@dataclass
class Tally:
    passes: int = 0
    failures: int = 0
    untestable: Untestable | None = None

    @property
    def attempts(self) -> int:
        return self.passes + self.failures

    def add(self, seen: Seen) -> None:
        if isinstance(seen, Untestable):
            self.untestable = None if self.failures else seen
        elif seen:
            self.failures, self.untestable = self.failures + 1, None
        else:
            self.passes += 1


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


@functools.cache
def _likelihood(failures: int, passes: int) -> float:
    return sum(weight * rate**failures * (1 - rate) ** passes for rate, weight in RATES)


def _entropy(chance: float) -> float:
    return -sum(part * math.log2(part) for part in (chance, 1 - chance) if part > 0)


def attempts_to_clear(rate: float, confidence: float) -> int:
    """How many passes in a row show that a failure of this rate is gone."""
    return 1 if rate >= 1 else math.ceil(math.log(1 - confidence) / math.log(1 - rate))


@dataclass
class Search:
    tallies: list[Tally]
    confidence: float = 0.98
    least_at_ends: int = 1
    prior: Sequence[float] = ()
    """How likely each position is to be the first bad one, in any unit. Equal by default."""
    cost: Callable[[int], float] = lambda position: 1.0
    """Of the first attempt at a position, where any further attempt costs 1."""
    _open: list[int] = field(default_factory=list)
    _weights: list[float] = field(default_factory=list)
    _rates: list[float] = field(default_factory=list)

    def run(self, probe: Callable[[int], Seen]) -> Answer:
        while isinstance(step := self.next(), int):
            self.tallies[step].add(probe(step))
        return step

    def next(self) -> int | Answer:
        """The position to try now, or the answer."""
        if (settled := self._ends()) is not None:
            return settled
        self._update()
        best = max(range(1, len(self._open)), key=self._weights.__getitem__)
        good, bad = self._open[best - 1], self._open[best]
        answer = functools.partial(Answer, good=good, bad=bad, confidence=self._weights[best], rate=self._rate(bad))
        if self._weights[best] >= self._threshold:
            # The model takes the good end on trust, so beside the boundary it must earn that by itself.
            cleared = attempts_to_clear(self._rate(bad), self.confidence) if good == 0 else 0
            if self.tallies[good].passes < min(MOST_ATTEMPTS, max(CONFIRMATIONS, cleared)):
                return good
            if not self._contradicted(bad):
                if self.tallies[bad].attempts < CONFIRMATIONS or not self.tallies[bad].failures:
                    return bad
                return answer("found" if bad == good + 1 else "range")
            return answer("inconsistent")
        if sum(tally.attempts for tally in self.tallies) >= MOST_ATTEMPTS:
            return answer("undecided")
        return self._most_telling()

    @property
    def _threshold(self) -> float:
        """Half of the allowed doubt is kept back, since luck can make a flaky failure look steady."""
        return 1 - (1 - self.confidence) / 2

    @property
    def steps_left(self) -> int:
        doubt = -sum(weight * math.log2(weight) for weight in self._weights if weight > 0)
        return math.ceil(doubt) + CONFIRMATIONS

    def _ends(self) -> int | Answer | None:
        last = len(self.tallies) - 1
        good, bad = self.tallies[0], self.tallies[last]
        if good.failures:
            return Answer("good-end-fails", 0, last)
        if good.untestable or bad.untestable:
            return Answer("untestable-end", 0, last)
        if bad.attempts < self.least_at_ends:
            return last
        if good.attempts < self.least_at_ends:
            return 0
        if not bad.failures:
            patient = bad.passes < attempts_to_clear(RAREST_RATE, self.confidence)
            return last if patient else Answer("bad-end-passes", 0, last)
        return None

    def _update(self) -> None:
        """`_weights[k]` is the chance that the boundary lies between `_open[k - 1]` and `_open[k]`."""
        self._open = self._testable()
        prior = self.prior or [1.0] * len(self.tallies)
        failures = sum(self.tallies[position].failures for position in self._open)
        first = next(k for k, position in enumerate(self._open) if self.tallies[position].failures)
        passes = [*itertools.accumulate(self.tallies[position].passes for position in reversed(self._open))][::-1]
        weights, self._rates = [0.0] * len(self._open), [0.0] * len(self._open)
        for k in range(1, first + 1):
            likelihood = _likelihood(failures, passes[k])
            weights[k] = sum(prior[self._open[k - 1] + 1 : self._open[k] + 1]) * likelihood
            self._rates[k] = _likelihood(failures + 1, passes[k]) / likelihood
        total = sum(weights)
        self._weights = [weight / total for weight in weights]

    def _testable(self) -> list[int]:
        """Untried versions between two that fail in the same other way are taken to do so too."""
        tried = [n for n, tally in enumerate(self.tallies) if tally.attempts or tally.untestable]
        closed = {n for n in tried if self.tallies[n].untestable}
        for left, right in itertools.pairwise(tried):
            if self._other(left) and self._other(left) == self._other(right):
                closed.update(range(left, right))
        return [n for n in range(len(self.tallies)) if n not in closed]

    def _other(self, position: int) -> str:
        untestable = self.tallies[position].untestable
        return untestable.other_failure if untestable else ""

    def _most_telling(self) -> int:
        fails = entropy = 0.0
        scores = {}
        risks = self._risks()
        for k, position in enumerate(self._open):
            fails += self._weights[k] * self._rates[k]
            entropy += self._weights[k] * _entropy(self._rates[k])
            gain = _entropy(min(1.0, fails)) - entropy
            if gain > 1e-9:
                price = 1 if self.tallies[position].attempts else self.cost(position)
                scores[position] = gain * (1 - risks.get(position, 0)) / price
        return max(scores, key=scores.__getitem__, default=self._open[-1])

    def _risks(self) -> dict[int, float]:
        """A version beside one that fails in another way is likely to as well, which makes it a poor probe."""
        tried = [n for n, tally in enumerate(self.tallies) if tally.attempts or self._other(n)]
        return {
            n: (bool(self._other(left)) * (right - n) + bool(self._other(right)) * (n - left)) / (right - left)
            for left, right in itertools.pairwise(tried)
            if self._other(left) or self._other(right)
            for n in range(left + 1, right)
        }

    def _rate(self, bad: int) -> float:
        beyond = [tally for tally in self.tallies[bad:] if not tally.untestable]
        return sum(tally.failures for tally in beyond) / sum(tally.attempts for tally in beyond)

    def _contradicted(self, bad: int) -> bool:
        """Whether a version past the boundary passed more often than the others' rate of failure can explain."""
        beyond = [tally for tally in self.tallies[bad:] if not tally.untestable]
        failures, passes = sum(t.failures for t in beyond), sum(t.passes for t in beyond)
        return any(
            _likelihood(failures, passes) / _likelihood(failures, passes - tally.passes) < 0.001
            for tally in beyond
            if tally.passes and not tally.failures
        )
