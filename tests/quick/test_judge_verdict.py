"""From a cell's attempts to its verdict, and from verdicts to the exit status."""

import pytest

from tfmatrix.judge.verdict import exit_status, results_of
from tfmatrix.model.attempt import Attempt, Comparison, Outcome, TestOutcome
from tfmatrix.model.grid import Grid
from tfmatrix.model.matrix import Known, Matrix
from tfmatrix.model.plan import Cell, Plan, Skip
from tfmatrix.model.scenario import Scenario
from tfmatrix.util.errors import Exit

CELL = Cell("c", "train", {"tensorflow": "2.15.1"})
PASS = Outcome("pass", basis="Saw 5 steps.")
HANG = Outcome("fail", "hang", "No progress.", "hang")
RAISES = Outcome("fail", "exception", "KeyError: 'x'", "exception KeyError: 'x'", raised="KeyError")
HOST = Outcome("error", "host", "The disk is full.", "host")
KNOWN_HANG = Known({"tensorflow": ("2.15",)}, kinds=("hang",), reason="It is reported.")


def plan_with(*known):
    scenarios = {"train": Scenario("train", "script", "train.py", ".")}
    return Plan(Matrix(known=known), scenarios, {}, (CELL,))


def attempts_with(*outcomes):
    return [Attempt("c", number, outcome, ending="exit") for number, outcome in enumerate(outcomes, 1)]


def result_of(*outcomes, known=(), comparison=None):
    (result,) = results_of(plan_with(*known), CELL, attempts_with(*outcomes), comparison)
    return result


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [
        ([PASS, PASS], "pass"),
        ([HANG, HANG], "fail"),
        ([PASS, HANG], "flaky"),
        ([HOST, HANG], "fail"),
        ([PASS, HOST], "error"),
        ([], "error"),
    ],
)
def test_the_status_follows_from_all_the_attempts(outcomes, status):
    assert result_of(*outcomes).status == status


def test_the_commonest_failure_is_shown_and_the_others_are_counted():
    result = result_of(HANG, RAISES, PASS, RAISES)
    assert result.message == "In 3 of 4 attempts: KeyError: 'x'"
    assert result.raised == "KeyError"
    assert result.folder == "cells/c/2"
    assert result.notes == ("1 of the 4 attempts gave hang instead.",)


def test_only_a_pass_has_a_basis():
    assert result_of(PASS, PASS).basis == "Passed 2 attempts. Saw 5 steps."
    assert result_of(PASS, HANG).basis == ""


@pytest.mark.parametrize("role", ["timing", "control"])
def test_an_attempt_with_another_role_is_not_counted(role):
    attempts = [*attempts_with(PASS), Attempt("c", 2, HANG, role, "hang")]
    (result,) = results_of(plan_with(), CELL, attempts)
    assert result.status == "pass"
    assert result.attempts == 1


def test_a_comparison_replaces_the_passes_that_it_names():
    mismatch = Outcome("fail", "mismatch", "It differs.", "mismatch")
    result = result_of(PASS, PASS, comparison=Comparison("other", {2: mismatch}))
    assert result.status == "flaky"
    assert result.kind == "mismatch"
    assert result.reference == "other"


def test_a_skipped_cell_keeps_its_reason():
    skipped = Cell("c", "train", {}, skip=Skip("no-gpu", "There is no card."))
    (result,) = results_of(plan_with(), skipped, [])
    assert result.status == "skip"
    assert result.message == "There is no card."


def test_a_known_failure_covers_only_its_kind_and_its_cells():
    elsewhere = Known({"tensorflow": ("2.16",)})
    assert result_of(HANG, known=[KNOWN_HANG]).known_reason == "It is reported."
    assert not result_of(RAISES, known=[KNOWN_HANG]).known
    assert not result_of(HANG, known=[elsewhere]).known


def test_an_error_is_never_known():
    anything = Known({"tensorflow": ("2.15",)})
    assert result_of(RAISES, known=[anything]).known
    assert not result_of(HOST, known=[anything]).known


@pytest.mark.parametrize(
    ("whole", "statuses"),
    [
        (PASS, {"c::one": "pass", "c::two": "fail"}),
        (HOST, {"c": "error", "c::one": "pass", "c::two": "fail"}),
    ],
)
def test_a_suite_has_a_result_of_its_own_only_if_something_else_went_wrong(whole, statuses):
    tests = (TestOutcome("one", PASS), TestOutcome("two", HANG))
    results = results_of(plan_with(), CELL, [Attempt("c", 1, whole, ending="exit", tests=tests)])
    assert {result.id: result.status for result in results} == statuses


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [
        ([PASS], Exit.OK),
        ([PASS, HANG], Exit.OK),
        ([PASS, RAISES], Exit.FAILED),
        ([HOST, RAISES], Exit.FAILED),
        ([PASS, HOST], Exit.ERROR),
        ([], Exit.ERROR),
    ],
)
def test_the_exit_status_puts_new_failures_before_errors(outcomes, status):
    cells = tuple(result_of(outcome, known=[KNOWN_HANG]) for outcome in outcomes)
    assert exit_status(Grid(cells=cells)) == status


def test_exit_zero_excuses_failures_and_not_errors():
    assert exit_status(Grid(cells=(result_of(RAISES),)), exit_zero=True) == Exit.OK
    assert exit_status(Grid(cells=(result_of(HOST),)), exit_zero=True) == Exit.ERROR


def test_a_missing_shard_is_an_error():
    assert exit_status(Grid(cells=(result_of(PASS),), missing_shards=("2/2",))) == Exit.ERROR
