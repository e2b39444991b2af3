"""The search for a boundary, on made-up rows of versions."""

import itertools
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulated_searches import failing_from, search
from tfmatrix.workflows.bisect.belief import believe
from tfmatrix.workflows.bisect.search import MOST_ATTEMPTS, MOST_WITH_CONFIRMATIONS, Search, attempts_to_clear
from tfmatrix.workflows.bisect.tally import Tally, Untestable


def test_a_steady_failure_over_100_versions():
    """docs/development.md quotes what this prints."""
    versions = []
    attempts = []
    for first_bad in range(1, 100):
        searched = search(100, failing_from(first_bad))
        assert searched.answer.outcome == "found"
        assert searched.answer.bad == first_bad
        assert searched.probes.count(first_bad - 1) >= 2
        assert searched.probes.count(first_bad) >= 2
        versions.append(len(set(searched.probes)))
        attempts.append(len(searched.probes))
    print(f"steady: {mean(versions):.1f} versions and {mean(attempts):.1f} attempts")
    assert mean(versions) <= 10
    assert mean(attempts) <= 14


def test_a_flaky_failure_is_placed_and_its_rate_is_estimated():
    answer = search(30, failing_from(12, rate=0.5)).answer
    assert answer.outcome == "found"
    assert answer.bad == 12
    assert answer.confidence >= 0.98
    assert 0.2 < answer.rate < 0.8


@pytest.mark.parametrize("first_bad", range(1, 6))
@pytest.mark.parametrize("count", range(5))
def test_every_pattern_of_untestable_versions_gives_the_tightest_true_answer(first_bad, count):
    for untestable in itertools.combinations(range(1, 5), count):
        answer = search(6, failing_from(first_bad, untestable)).answer
        testable = [position for position in range(6) if position not in untestable]
        assert answer.good == max(position for position in testable if position < first_bad)
        assert answer.bad == min(position for position in testable if position >= first_bad)
        assert answer.outcome == ("range" if answer.untested else "found")


def test_a_long_stretch_of_another_failure_is_bisected_and_not_walked():
    def behaviour(position):
        if 20 <= position < 80:
            return Untestable(other_failure="crash SIGSEGV")
        return position >= 80

    searched = search(100, behaviour)
    assert searched.answer.outcome == "range"
    assert searched.answer.untested == range(20, 80)
    assert len(set(searched.probes)) < 25


@pytest.mark.parametrize(
    ("behaviour", "outcome"),
    [
        pytest.param(lambda position: False, "bad-end-passes", id="all pass"),
        pytest.param(lambda position: True, "good-end-fails", id="all fail"),
        pytest.param(lambda position: position < 4, "good-end-fails", id="swapped"),
        pytest.param(failing_from(1, untestable={0}), "untestable-end", id="good end untestable"),
        pytest.param(failing_from(1, untestable={8}), "untestable-end", id="bad end untestable"),
    ],
)
def test_ends_that_are_not_as_given(behaviour, outcome):
    assert search(9, behaviour).answer.outcome == outcome


def test_the_bad_end_is_tried_14_times_before_it_is_said_to_pass():
    assert search(9, lambda position: False).probes.count(8) == 14


def test_the_ends_get_their_least_attempts_first():
    assert search(9, failing_from(5), least_at_ends=3).probes[:6] == [8, 8, 8, 0, 0, 0]


def test_evidence_that_fits_no_single_boundary():
    tallies = [Tally(passes=20), Tally(failures=20), Tally(passes=20), Tally(failures=20)]
    answer = Search(tallies).run(lambda position: position in (1, 3))
    assert answer.outcome == "inconsistent"


def test_a_very_rare_failure_ends_at_the_limit_on_attempts():
    tallies = [Tally(), Tally(), Tally(), Tally(failures=1, passes=300)]
    answer = Search(tallies).run(lambda position: False)
    assert answer.outcome == "undecided"
    assert sum(tally.attempts for tally in tallies) == MOST_ATTEMPTS


def test_a_built_version_is_preferred_to_a_slightly_more_telling_one():
    searched = search(101, failing_from(70), cost=lambda position: 1 if position == 58 else 1.5)
    assert searched.probes[:3] == [100, 0, 58]


def test_a_search_that_is_interrupted_at_any_step_goes_on_with_the_same_probes():
    behaviour = failing_from(17, untestable={16, 25})
    whole = search(40, behaviour)
    for done in range(len(whole.probes)):
        tallies = [Tally() for _ in range(40)]
        for position in whole.probes[:done]:
            tallies[position].add(behaviour(position))
        assert Search(tallies).next() == whole.probes[done]


def test_the_belief_follows_the_prior_and_stops_at_the_first_failure():
    tallies = [Tally(passes=1), Tally(), Tally(failures=1), Tally(failures=1)]
    belief = believe(tallies, prior=[1, 1, 3, 1])
    assert [gap.bad for gap in belief.gaps] == [1, 2]
    assert [gap.chance for gap in belief.gaps] == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(("rate", "attempts"), [(1, 1), (0.5, 6), (0.25, 14)])
def test_a_rarer_failure_takes_more_passes_to_clear(rate, attempts):
    assert attempts_to_clear(rate, confidence=0.98) == attempts


@pytest.mark.parametrize("sightings", [(True, Untestable()), (Untestable(), True)])
def test_a_version_that_has_shown_the_failure_is_never_untestable(sightings):
    tally = Tally()
    for seen in sightings:
        tally.add(seen)
    assert tally == Tally(failures=1)


SIGHTINGS = st.sampled_from([True, False, Untestable("host"), Untestable("crash", other_failure="crash SIGSEGV")])
FIRST_AND_FOR_EVER = st.tuples(st.lists(SIGHTINGS, max_size=4), st.lists(SIGHTINGS, min_size=1, max_size=3))


@given(st.lists(FIRST_AND_FOR_EVER, min_size=2, max_size=7), st.integers(1, 4), st.booleans())
def test_the_search_ends_on_any_sequence_of_results(behaviours, least_at_ends, ends_are_sound):
    """Each version gives some results, and then repeats others for ever."""
    streams = [itertools.chain(first, itertools.cycle(for_ever)) for first, for_ever in behaviours]
    if ends_are_sound:  # Most random ends stop the search at once.
        streams[0] = itertools.repeat(False)
        streams[-1] = itertools.chain([True], streams[-1])
    probes = itertools.count(1)

    def behaviour(position):
        assert next(probes) <= MOST_WITH_CONFIRMATIONS + 2 * least_at_ends
        return next(streams[position])

    answer = search(len(streams), behaviour, least_at_ends=least_at_ends).answer
    assert answer.good < answer.bad


def test_a_bad_end_that_fails_once_and_then_in_another_way_is_soon_left_alone():
    at_the_bad_end = itertools.chain([True], itertools.repeat(Untestable("crash", "crash SIGSEGV")))
    searched = search(2, lambda position: position == 1 and next(at_the_bad_end))
    assert searched.answer.outcome == "found"
    assert searched.probes.count(1) == 6


@pytest.mark.parametrize("first_bad", range(1, 30, 4))
def test_the_outlook_always_holds_the_next_version_of_a_steady_failure(first_bad):
    searching = Search([Tally() for _ in range(30)])
    foreseen = None
    while isinstance(position := searching.next(), int):
        assert foreseen is None or position in foreseen
        before = [tally.tries for tally in searching.tallies]
        outlook = searching.outlook(position)
        assert [tally.tries for tally in searching.tallies] == before
        foreseen = outlook.sure[:1] or outlook.possible
        searching.tallies[position].add(position >= first_bad)
    assert position.bad == first_bad


def test_while_the_bad_end_runs_the_good_end_and_the_middle_are_sure_to_follow():
    outlook = Search([Tally() for _ in range(31)]).outlook(30)
    assert outlook.sure in ([0, 14], [0, 15])
