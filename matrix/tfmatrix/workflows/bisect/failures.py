"""Whether an attempt shows the failure that a bisection follows."""

import contextlib
import dataclasses
import re
from dataclasses import dataclass

from tfmatrix.judge.causes import is_a_missing_api
from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.util.errors import UserError
from tfmatrix.watch.matcher import SIMPLIFY, GaveUp, Matcher
from tfmatrix.workflows.bisect.tally import Seen, Untestable

EXCEPTION_TYPE = re.compile(rf"(?:{Kind.EXCEPTION}|{Kind.IMPORT}) \w+")


@dataclass
class Follower:
    match: str | None = None
    any_failure: bool = False
    target: Outcome | None = None
    """The first failure seen at the bad end."""

    def see(self, outcome: Outcome, log: str, at_bad_end: bool) -> Seen:
        if outcome.status == "pass":
            return False
        reason = f"{outcome.kind}: {outcome.message}"
        if not can_be_followed(outcome):
            return Untestable(reason)
        another_failure = Untestable(reason, outcome.signature)
        if not self._matches(outcome, log):
            return another_failure
        if self.target is None:
            if not at_bad_end:
                return another_failure
            self.target = outcome
        if same_failure(outcome, self.target):
            return True
        if _cannot_express_the_script(outcome, self.target):
            return Untestable(reason)
        if self.any_failure:
            return True
        return another_failure

    def _matches(self, outcome: Outcome, log: str) -> bool:
        if not self.match:
            return True
        with contextlib.closing(Matcher()) as matcher:
            try:
                return bool(matcher.matching_texts(self.match, [f"{outcome.message}\n{log}"], re.MULTILINE))
            except GaveUp as error:
                raise UserError(f"--match: {error}", SIMPLIFY) from None

    def outcome_of_suite(self, attempt: Attempt) -> Outcome:
        """A suite fails as its followed test does, or else as its first failing test."""
        failures = _failures_of_tests(attempt)
        if not failures:
            return attempt.outcome
        for failure in failures:
            if self.target and failure.signature == self.target.signature:
                return failure
        return failures[0]


def can_be_followed(outcome: Outcome) -> bool:
    """A TensorFlow that does not import is an error in a grid, but it is a failure worth bisecting."""
    return outcome.status == "fail" or outcome.kind == Kind.IMPORT


def same_failure(one: Outcome, other: Outcome) -> bool:
    """Equal signatures, or the same exception from the same line of the user's, however it is worded."""
    if one.signature == other.signature:
        return True
    if _lacks_an_api(one) != _lacks_an_api(other):
        return False
    exception = _exception_type(one)
    if not exception:
        return False
    return exception == _exception_type(other) and one.where == other.where


def _exception_type(outcome: Outcome) -> str:
    """The start of the signature, such as `exception ValueError`, or nothing if no exception was raised."""
    match = EXCEPTION_TYPE.match(outcome.signature)
    if match is None:
        return ""
    return match[0]


def _lacks_an_api(outcome: Outcome) -> bool:
    return outcome.cause is not None and is_a_missing_api(outcome.cause)


def _cannot_express_the_script(outcome: Outcome, target: Outcome) -> bool:
    """A version that does not import, or that lacks an API, says nothing of the fault."""
    if outcome.kind == Kind.IMPORT and target.kind != Kind.IMPORT:
        return True
    return _lacks_an_api(outcome)


def _failures_of_tests(attempt: Attempt) -> list[Outcome]:
    """Each names its test, so that the same error in two tests is two failures."""
    failures = []
    for test in attempt.tests:
        outcome = test.outcome
        if outcome.status in ("fail", "error"):
            message = f"{test.name}: {outcome.message}"
            signature = f"{outcome.signature} in {test.name}"
            failures.append(dataclasses.replace(outcome, message=message, signature=signature))
    return failures
