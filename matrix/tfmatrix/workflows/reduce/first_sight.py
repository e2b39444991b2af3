"""Running the user's own script at both ends, to learn which failure a reduction must keep."""

from dataclasses import dataclass

from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell
from tfmatrix.workflows.bisect.failures import Follower, can_be_followed
from tfmatrix.workflows.bisect.probe_runner import ProbeRunner
from tfmatrix.workflows.bisect.settings import Settings, spelled
from tfmatrix.workflows.reduce.calibration import NotReducible
from tfmatrix.workflows.reduce.likeness import NEVER_REDUCED, why_a_good_end_is_needed
from tfmatrix.workflows.why.driver import Inquiry
from tfmatrix.workflows.why.failure import sight

LEAST_ATTEMPTS = 5
"""A script that passes is tried this often, in case it is flaky."""


@dataclass(frozen=True)
class FirstSight:
    bad: Cell
    good: Cell | None
    failure: Outcome
    rate: float
    compares: bool
    """The failure is a difference between the ends, each of which passes by itself."""


def first_sight(inquiry: Inquiry, evaluator: Evaluator) -> FirstSight:
    runner = ProbeRunner(inquiry.planner, evaluator, Follower(), inquiry.bad)
    runner.reference = inquiry.good
    options = inquiry.planner.matrix.options
    evaluator.context.events.notice("Running the script as it is.")
    ends = [end for end in (inquiry.good, inquiry.bad) if end]
    evaluator.evaluate([runner.add_to_plan(end) for end in ends], 1)
    good = None
    if inquiry.good:
        good = _passing_cell(runner, inquiry.good, inquiry.bad)

    evaluator.evaluate([runner.cell(inquiry.bad)], options.repeat)
    bad = sight(runner, inquiry.bad, options.repeat if options.compare else max(options.repeat, LEAST_ATTEMPTS))
    failure = bad.outcome
    if failure.status == "pass":
        advice = "If it fails seldom, give --repeat 20."
        if good and not options.compare:
            advice += " If its numbers differ from the good end's, add --compare."
        raise NotReducible(f"The script passes with {_named(inquiry.bad)}. {advice}")
    if not can_be_followed(failure):
        raise NotReducible(f"The bad end gives no verdict on the script. {failure.kind}: {failure.message}")
    if failure.kind in NEVER_REDUCED:
        raise NotReducible(f"The verdict is {failure.kind}, and a script that does less work would lose it.")
    if good is None and (reason := why_a_good_end_is_needed(failure, bad.timeline)):
        raise NotReducible(f"{reason}, which a broken candidate could imitate. Name an end that passes with --good.")

    outcomes = [runner.outcome(bad.cell, attempt) for attempt in runner.attempts(inquiry.bad)]
    rate = sum(outcome.signature == failure.signature for outcome in outcomes) / len(outcomes)
    compares = failure.kind == Kind.MISMATCH and bad.attempt.outcome.status == "pass"
    return FirstSight(bad.cell, good, failure, rate, compares)


def _passing_cell(runner: ProbeRunner, good: Settings, bad: Settings) -> Cell:
    seen = sight(runner, good, most_attempts=1)
    if seen.outcome.status != "pass":
        problem = f"The good end, {_named(good)}, does not pass."
        if runner.attempts(bad)[0].outcome.status == "pass":
            problem += " The bad end does, so they may be the wrong way round."
        raise NotReducible(f"{problem} The good end gives {seen.outcome.kind}: {seen.outcome.message}")
    return seen.cell


def _named(end: Settings) -> str:
    return spelled(end, end.keys())
