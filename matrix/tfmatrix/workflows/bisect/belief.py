"""Where the boundary probably lies, given what each version has shown.

The model is that versions before the boundary never fail, and those from it on fail at one unknown rate.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfmatrix.workflows.bisect.tally import Tally

STEADY_PRIOR = 0.5
"""The chance, before any attempt, that the failure shows every time."""
FLAKY_RATES = 20
"""The rest of the chance is shared by this many rates, which are spread evenly between 0 and 1."""
IMPLAUSIBLE = 0.001


def _prior_of_rates() -> dict[float, float]:
    chances = {1.0: STEADY_PRIOR}
    for step in range(FLAKY_RATES):
        rate = (step + 0.5) / FLAKY_RATES
        chances[rate] = (1 - STEADY_PRIOR) / FLAKY_RATES
    return chances


RATES = _prior_of_rates()


@functools.cache
def _likelihood(failures: int, passes: int) -> float:
    """The chance that bad versions give these results, over all the rates that the failure may have."""
    return sum(chance * rate**failures * (1 - rate) ** passes for rate, chance in RATES.items())


def _entropy(*chances: float) -> float:
    """The doubt, in bits, between alternatives that have these chances."""
    return -sum(chance * math.log2(chance) for chance in chances if chance > 0)


def _entropy_of_an_attempt(chance_of_failure: float) -> float:
    return _entropy(chance_of_failure, 1 - chance_of_failure)


@dataclass(slots=True)
class Gap:
    """A place where the boundary may lie: between two positions with no testable one between them."""

    good: int
    bad: int
    chance: float
    rate: float
    """How often a bad version is expected to fail, if the boundary is here."""


@dataclass(frozen=True)
class Belief:
    testable: list[int]
    gaps: list[Gap]
    """In order, up to the first position that has failed. The boundary cannot lie beyond that."""

    @property
    def likeliest(self) -> Gap:
        return max(self.gaps, key=lambda gap: gap.chance)

    @property
    def doubt(self) -> float:
        """In bits. Each is about one halving of the row."""
        return _entropy(*(gap.chance for gap in self.gaps))

    def gains(self) -> Iterator[tuple[int, float]]:
        """Each testable position after the good end, with the bits that an attempt there would tell of the boundary.

        That is the doubt about the attempt's result, less the doubt that would be left if the boundary were known.
        """
        chance_of_failure = 0.0
        noise = 0.0
        gain = 0.0
        for gap in self.gaps:
            chance_of_failure += gap.chance * gap.rate
            noise += gap.chance * _entropy_of_an_attempt(gap.rate)
            gain = _entropy_of_an_attempt(min(1.0, chance_of_failure)) - noise
            yield gap.bad, gain
        # These lie past every gap, just as the first position that failed does, so they would tell as much.
        for position in self.testable[len(self.gaps) + 1 :]:
            yield position, gain


def believe(tallies: Sequence[Tally], prior: Sequence[float]) -> Belief:
    """The good end must not have failed, the bad end must have, and both must be testable."""
    testable = _testable(tallies)
    failures = sum(tallies[position].failures for position in testable)
    passes_beyond = sum(tallies[position].passes for position in testable)
    gaps = []
    for good, bad in itertools.pairwise(testable):
        if tallies[good].failures:
            break
        passes_beyond -= tallies[good].passes
        likelihood = _likelihood(failures, passes_beyond)
        weight = sum(prior[good + 1 : bad + 1]) * likelihood
        rate = _likelihood(failures + 1, passes_beyond) / likelihood
        gaps.append(Gap(good, bad, weight, rate))
    total = sum(gap.chance for gap in gaps)
    for gap in gaps:
        gap.chance /= total
    return Belief(testable, gaps)


def _testable(tallies: Sequence[Tally]) -> list[int]:
    """Untried versions between two that fail in the same other way are taken to do so too."""
    tried = [position for position, tally in enumerate(tallies) if tally.attempts or tally.untestable]
    untestable = {position for position in tried if tallies[position].untestable}
    for left, right in itertools.pairwise(tried):
        other_failure = tallies[left].other_failure
        if other_failure and other_failure == tallies[right].other_failure:
            untestable.update(range(left, right))
    return [position for position in range(len(tallies)) if position not in untestable]


def risks_of_another_failure(tallies: Sequence[Tally]) -> dict[int, float]:
    """The chance that each untried version fails in another way, which grows with its nearness to one that does."""
    tried = [position for position, tally in enumerate(tallies) if tally.attempts or tally.other_failure]
    risks = {}
    for left, right in itertools.pairwise(tried):
        left_fails = bool(tallies[left].other_failure)
        right_fails = bool(tallies[right].other_failure)
        if not (left_fails or right_fails):
            continue
        for position in range(left + 1, right):
            nearness = left_fails * (right - position) + right_fails * (position - left)
            risks[position] = nearness / (right - left)
    return risks


def observed_rate(bad_side: Sequence[Tally]) -> float:
    """The share of attempts that failed, among the versions past the boundary."""
    tested = [tally for tally in bad_side if not tally.untestable]
    failures = sum(tally.failures for tally in tested)
    attempts = sum(tally.attempts for tally in tested)
    return failures / attempts


def is_contradicted(bad_side: Sequence[Tally]) -> bool:
    """Whether a version past the boundary passed more often than the others' rate of failure can explain."""
    tested = [tally for tally in bad_side if not tally.untestable]
    failures = sum(tally.failures for tally in tested)
    passes = sum(tally.passes for tally in tested)
    for tally in tested:
        if tally.failures or not tally.passes:
            continue
        chance_of_its_passes = _likelihood(failures, passes) / _likelihood(failures, passes - tally.passes)
        if chance_of_its_passes < IMPLAUSIBLE:
            return True
    return False
