"""Finding the few changes that flip a result."""

import itertools

import pytest

from tfmatrix.workflows.bisect.chain import needed_changes
from tfmatrix.workflows.bisect.subsets import search_groups, smallest


def needing(needed):
    return lambda trial: set(needed) <= set(trial)


@pytest.mark.parametrize("total", [3, 5, 6, 11])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_every_small_set_of_needed_changes_is_found(total, size):
    for needed in itertools.combinations(range(total), size):
        assert smallest(range(total), needing(needed)) == needed
        assert needed_changes(range(total), needing(needed)) == needed


@pytest.mark.parametrize("guilty", range(32))
def test_a_chain_finds_one_change_among_32_in_six_trials(guilty):
    trials = set()

    def flips(trial):
        trials.add(trial)
        return guilty in trial

    assert needed_changes(range(32), flips) == (guilty,)
    assert len(trials) <= 6


@pytest.mark.parametrize(("guilty", "needed"), [(0, (0,)), (2, (2, 9)), (5, (5,)), (9, (2, 9)), (11, (11,))])
def test_a_chain_steps_around_changes_that_work_only_together(guilty, needed):
    def flips(trial):
        if (2 in trial) != (9 in trial):
            return None
        return guilty in trial

    assert needed_changes(range(12), flips) == needed


def test_many_changes_that_are_all_needed_are_all_kept():
    assert smallest(range(8), needing(range(8))) == tuple(range(8))


def test_one_change_among_many_is_found_by_halving():
    trials = []

    def flips(trial):
        trials.append(trial)
        return 63 in trial

    assert smallest(range(64), flips) == (63,)
    assert len(trials) <= 12


def test_changes_that_cannot_be_tested_are_set_aside():
    def flips(trial):
        if 3 in trial:
            return None
        return 5 in trial

    sifted = search_groups([[1, 2], [3, 4, 5]], flips)
    assert sifted.guilty == (5,)
    assert sifted.untestable == [3]


def test_a_group_that_flips_nothing_costs_one_trial_and_an_empty_one_costs_none():
    trials = []

    def flips(trial):
        trials.append(trial)
        return False

    sifted = search_groups([[1, 2, 3], [], [4]], flips)
    assert sifted.guilty == ()
    assert trials == [(1, 2, 3), (4,)]
