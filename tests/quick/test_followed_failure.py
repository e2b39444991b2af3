"""Which attempts show the failure that a bisection follows."""

import pytest

from tfmatrix.model.attempt import Attempt, Cause, Outcome, TestOutcome
from tfmatrix.model.kinds import Kind
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.failures import Follower
from tfmatrix.workflows.bisect.tally import Untestable


def raised(name, message, where="a.py:3", cause=None):
    text = f"{name}: {message}"
    return Outcome("fail", Kind.EXCEPTION, text, f"exception {text}", where, cause=cause)


PASS = Outcome("pass")
TARGET = raised("ValueError", "Expected a dict")
REWORDED = raised("ValueError", "A dict was expected")
ANOTHER_LINE = raised("ValueError", "Something else", where="a.py:1")
ANOTHER_TYPE = raised("TypeError", "Expected a dict")
LACKS_AN_API = raised("ValueError", "No such layer", cause=Cause("missing-api", "", ""))
NO_IMPORT = Outcome("error", Kind.IMPORT, signature="import ImportError")
NO_BUILD = Outcome("error", Kind.BUILD)


def following(target, **options):
    follower = Follower(**options)
    assert follower.see(target, "", at_bad_end=True) is True
    return follower


def seen(follower, outcome, log=""):
    return follower.see(outcome, log, at_bad_end=False)


def test_a_pass_is_good():
    assert seen(following(TARGET), PASS) is False


def test_the_same_exception_from_the_same_line_is_the_failure_however_it_is_worded():
    assert seen(following(TARGET), REWORDED) is True


@pytest.mark.parametrize("outcome", [ANOTHER_LINE, ANOTHER_TYPE])
def test_another_failure_counts_only_with_any_failure(outcome):
    assert seen(following(TARGET), outcome).other_failure == outcome.signature
    assert seen(following(TARGET, any_failure=True), outcome) is True


@pytest.mark.parametrize("outcome", [LACKS_AN_API, NO_IMPORT, NO_BUILD])
@pytest.mark.parametrize("any_failure", [False, True])
def test_a_version_that_cannot_run_the_script_says_nothing(outcome, any_failure):
    follower = following(TARGET, any_failure=any_failure)
    assert seen(follower, outcome) == Untestable(f"{outcome.kind}: {outcome.message}")


def test_a_bad_end_that_does_not_import_is_the_failure():
    assert seen(following(NO_IMPORT), NO_IMPORT) is True


def test_only_the_bad_end_can_say_which_failure_to_follow():
    follower = Follower()
    assert seen(follower, TARGET).other_failure == TARGET.signature
    assert follower.target is None


def test_match_must_be_in_the_message_or_the_output():
    follower = following(TARGET, match="Expected a")
    assert isinstance(seen(follower, REWORDED), Untestable)
    assert seen(follower, REWORDED, log="Expected a dict") is True


def suite(**outcomes):
    tests = tuple(TestOutcome(name, outcome) for name, outcome in outcomes.items())
    return Attempt("cell", 1, PASS, tests=tests)


def test_a_suite_fails_as_its_followed_test_does_even_when_an_earlier_test_fails_too():
    followed = Follower().outcome_of_suite(suite(test_a=PASS, test_b=TARGET))
    assert followed.message == "test_b: ValueError: Expected a dict"
    assert following(followed).outcome_of_suite(suite(test_a=TARGET, test_b=TARGET)) == followed


def test_a_suite_without_a_failing_test_passes():
    assert Follower().outcome_of_suite(suite(test_a=PASS)) == PASS


def test_a_match_that_never_finishes_stops_the_search():
    with pytest.raises(UserError, match=r"--match: .* takes too long"):
        Follower(match="(a+)+$").see(TARGET, "a" * 60 + "!", at_bad_end=True)
