"""The pure parts of a bisection."""

import itertools
import random
from statistics import mean

import pytest

from tfmatrix.judge.endings import from_exception
from tfmatrix.model.attempt import Cause, Outcome
from tfmatrix.model.timeline import Raised
from tfmatrix.workflows.bisect.failures import Follower
from tfmatrix.workflows.bisect.search import Search, Tally, Untestable
from tfmatrix.workflows.bisect.subsets import search_groups, smallest


def search(size, behaviour, **options):
    probes = []

    def probe(position):
        probes.append(position)
        return behaviour(position)

    return Search([Tally() for _ in range(size)], **options).run(probe), probes


def test_a_steady_failure_over_100_versions():
    runs = [search(100, lambda position, first=first: position >= first) for first in range(1, 100)]
    assert [(answer.outcome, answer.bad) for answer, _ in runs] == [("found", first) for first in range(1, 100)]
    assert all(probes.count(answer.good) >= 2 and probes.count(answer.bad) >= 2 for answer, probes in runs)
    versions, attempts = mean(len(set(probes)) for _, probes in runs), mean(len(probes) for _, probes in runs)
    print(f"steady: {versions:.1f} versions and {attempts:.1f} attempts")
    assert versions <= 10
    assert attempts <= 14


def test_a_failure_in_30_percent_of_attempts_with_10_percent_of_versions_untestable():
    chance, trials, right, wrong, attempts = random.Random(0), 500, 0, 0, 0
    for _ in range(trials):
        first, broken = chance.randrange(1, 100), {n for n in range(1, 99) if chance.random() < 0.1}
        answer, probes = search(
            100,
            lambda n, first=first, broken=broken: Untestable() if n in broken else n >= first and chance.random() < 0.3,
        )
        attempts += len(probes)
        if answer.outcome in ("found", "range"):
            is_right = answer.good < first <= answer.bad and set(answer.untested) <= broken
            right, wrong = right + is_right, wrong + (not is_right)
    print(f"flaky: {right / trials:.1%} right, {wrong / trials:.1%} wrong, {attempts / trials:.1f} attempts")
    assert right / trials >= 0.96
    assert wrong / trials < 0.03
    assert attempts / trials <= 90


@pytest.mark.parametrize("first", range(1, 6))
def test_every_pattern_of_untestable_versions_gives_the_tightest_true_answer(first):
    for broken in itertools.chain.from_iterable(itertools.combinations(range(1, 5), n) for n in range(5)):
        answer, _ = search(6, lambda n, broken=broken: Untestable() if n in broken else n >= first)
        testable = [n for n in range(6) if n not in broken]
        assert (answer.good, answer.bad) == (
            max(n for n in testable if n < first),
            min(n for n in testable if n >= first),
        )
        assert answer.outcome == ("range" if answer.untested else "found")


def test_a_long_stretch_of_another_failure_is_bisected_and_not_walked():
    answer, probes = search(100, lambda n: Untestable("", "other") if 20 <= n < 80 else n >= 80)
    assert (answer.outcome, answer.good, answer.bad) == ("range", 19, 80)
    assert len(set(probes)) < 25


def test_ends_that_are_not_as_given():
    assert search(9, lambda n: False)[0].outcome == "bad-end-passes"
    assert search(9, lambda n: True)[0].outcome == "good-end-fails"
    assert search(9, lambda n: n < 4)[0].outcome == "good-end-fails"
    assert search(9, lambda n: Untestable() if n == 0 else True)[0].outcome == "untestable-end"
    assert search(9, lambda n: n > 4, least_at_ends=3)[1][:6] == [8, 8, 8, 0, 0, 0]


def test_evidence_that_fits_no_single_boundary():
    tallies = [Tally(passes=20), Tally(failures=20), Tally(passes=20), Tally(failures=20)]
    assert Search(tallies).run(lambda n: bool(n % 2)).outcome == "inconsistent"


def test_a_built_version_is_preferred_to_a_slightly_more_telling_one():
    assert search(101, lambda n: n >= 70, cost=lambda n: 1 if n == 58 else 1.5)[1][2] == 58


@pytest.mark.parametrize("needed", [{3}, {0, 4}, {2, 11, 19}])
def test_the_smallest_set_of_changes(needed):
    assert set(smallest(range(max(5, max(needed) + 1)), lambda trial: needed <= set(trial))) == needed


def test_changes_that_cannot_be_tested_are_set_aside():
    assert search_groups([[1, 2], [3, 4, 5]], lambda trial: None if 3 in trial else 5 in trial) == ((5,), [3])


def test_one_failure_is_followed():
    def raised(kind, message, where="a.py:3"):
        return from_exception(Raised(kind, message, where))

    lacking = Outcome("fail", "exception", "", "exception AttributeError: x", cause=Cause("missing-api", "", ""))
    attempts = [
        raised("ValueError", "Expected a dict"),
        raised("ValueError", "A dict was expected"),
        raised("ValueError", "Something else", "a.py:1"),
        raised("TypeError", "Expected a dict"),
        lacking,
        Outcome("error", "import", "", "import x"),
        Outcome("error", "build"),
    ]

    def seen(follower):
        return [follower.see(each, "", at_bad_end=each is attempts[0]) is True for each in attempts]

    assert seen(Follower()) == [True, True, False, False, False, False, False]
    assert seen(Follower(any_failure=True)) == [True, True, True, True, False, False, False]
    assert seen(Follower(match="Expected a")) == [True, False, False, False, False, False, False]
