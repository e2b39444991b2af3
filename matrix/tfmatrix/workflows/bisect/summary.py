"""Puts what a bisection's searches found into the answer that is stored and shown."""

import dataclasses
import math
import re
from collections.abc import Sequence

from tfmatrix.model.attempt import Outcome
from tfmatrix.model.bisection import Bisection, Culprit, Question, TestedValue
from tfmatrix.model.kinds import Kind
from tfmatrix.report.commands import Commands
from tfmatrix.util import versions
from tfmatrix.workflows.bisect.blame import Blame
from tfmatrix.workflows.bisect.boundary import Boundary
from tfmatrix.workflows.bisect.commits import Narrowed
from tfmatrix.workflows.bisect.failures import can_be_followed
from tfmatrix.workflows.bisect.probe_runner import ProbeRunner
from tfmatrix.workflows.bisect.scan import axes_to_scan
from tfmatrix.workflows.bisect.settings import UNSET, Settings, is_ordered
from tfmatrix.workflows.bisect.wording import describe, why_inconclusive

WORTH_A_SCAN = ("bad-end-passes", "inconsistent", "undecided")
COMPARE = "https://github.com/tensorflow/tensorflow/compare"
NO_COMMITS = "No commits were tried, since the change is not between two releases of one pure-Python package."
COMMIT = re.compile(r"-g([0-9a-f]{7,40})$")


def summarise(
    runner: ProbeRunner,
    question: Question,
    boundaries: list[Boundary],
    blamed: Blame,
    narrowed: Sequence[Narrowed] = (),
) -> Bisection:
    """The first of `boundaries` is the one that the answer is about."""
    main = boundaries[0]
    failure = _quoted(_failure_at(runner, main))
    cells = runner.evaluator.plan.cells
    commands = Commands(runner.evaluator.plan, cells[0].scenario)
    result = Bisection(
        axis=main.key,
        probes=sum(1 for cell in cells if runner.attempts_of(cell)),
        attempts=_attempts_started(runner),
        scenario=cells[0].scenario,
        failure=failure,
        held=_held_still(runner, question.bad, main.key),
        evidence=_evidence([*boundaries, *blamed.boundaries]),
        command=commands.bisect(question),
        question=question,
    )
    if main.is_answer:
        result = _with_the_answer(result, boundaries, blamed)
        result = dataclasses.replace(result, compare_url=_compare_url(runner, main))
        if question.commits:
            result = _with_commits(result, narrowed)
    else:
        result = _without_an_answer(result, main, question, commands)
    return dataclasses.replace(result, text=describe(result))


def _with_the_answer(result: Bisection, boundaries: list[Boundary], blamed: Blame) -> Bisection:
    main = boundaries[0]
    culprit = main.culprit
    at_fault: Sequence[Boundary] = boundaries
    if blamed.boundaries:
        at_fault = blamed.boundaries
    unsettled = [boundary for boundary in boundaries if not boundary.is_answer]
    notes = [f"{boundary.key} matters too, but {why_inconclusive(boundary)}" for boundary in unsettled]
    return dataclasses.replace(
        result,
        outcome="range" if culprit.untested else "found",
        good=culprit.good,
        bad=culprit.bad,
        untested=culprit.untested,
        yanked=culprit.yanked,
        culprits=blamed.culprits or tuple(boundary.culprit for boundary in at_fault),
        confidence=_least_confidence([*boundaries, *blamed.boundaries]),
        rate=round(main.answer.rate, 2),
        finds_fix=_is_a_fix(culprit),
        first_failure=main.first_failure,
        notes=(*notes, *blamed.notes),
        companions_untried=blamed.is_untried,
    )


def _with_commits(result: Bisection, narrowed: Sequence[Narrowed]) -> Bisection:
    if not narrowed:
        return dataclasses.replace(result, notes=(*result.notes, NO_COMMITS))
    by_axis = {each.culprit.axis: each.culprit for each in narrowed}
    boundaries = [boundary for each in narrowed for boundary in each.boundaries]
    confidence = result.confidence
    if boundaries:
        confidence = min(confidence, _least_confidence(boundaries))
    return dataclasses.replace(
        result,
        culprits=tuple(by_axis.get(culprit.axis, culprit) for culprit in result.culprits),
        evidence=(*result.evidence, *_evidence(boundaries)),
        confidence=confidence,
        notes=(*result.notes, *(note for each in narrowed for note in each.notes)),
    )


def _without_an_answer(result: Bisection, main: Boundary, question: Question, commands: Commands) -> Bisection:
    result = dataclasses.replace(result, notes=(why_inconclusive(main),))
    scanned = axes_to_scan(main)
    if main.answer.outcome not in WORTH_A_SCAN or not scanned:
        return result
    axes = question.held | scanned
    reference = {}
    options = commands.plan.matrix.options
    if options.compare or Kind.SLOW in options.fail_on:
        reference = {main.key: main.line.values[0]}
    return dataclasses.replace(result, scan=axes, scan_reference=reference, suggestion=commands.run(axes, reference))


def _failure_at(runner: ProbeRunner, boundary: Boundary) -> Outcome | None:
    """The failure as it is at the boundary, where it may be worded otherwise than at the bad end."""
    if boundary.is_answer:
        cell = runner.cell(boundary.bad)
        for attempt in runner.attempts_of(cell):
            outcome = runner.outcome(cell, attempt)
            if can_be_followed(outcome):
                return outcome
    return runner.follower.target


def _quoted(failure: Outcome | None) -> str:
    if failure is None:
        return ""
    text = f"{failure.kind}: {failure.message}"
    if failure.where:
        text += f" [{failure.where}]"
    return text


def _attempts_started(runner: ProbeRunner) -> int:
    started = 0
    for cell in runner.evaluator.plan.cells:
        started += sum(attempt.ending != "not-started" for attempt in runner.attempts_of(cell))
    return started


def _held_still(runner: ProbeRunner, bad: Settings, searched_key: str) -> Settings:
    """The axes that had one value in every probe."""
    cells = runner.evaluator.plan.cells
    held = {}
    for key, value in runner.cell(bad).axes.items():
        if key != searched_key and all(cell.axes.get(key) == value for cell in cells):
            held[key] = value
    return held


def _evidence(boundaries: list[Boundary]) -> tuple[TestedValue, ...]:
    rows = []
    for boundary in boundaries:
        rows += boundary.evidence
    return tuple(rows)


def _least_confidence(boundaries: list[Boundary]) -> float:
    """It is rounded down to thousandths, and never claims certainty."""
    least = min(boundary.answer.confidence for boundary in boundaries if boundary.is_answer)
    thousandths = math.floor(least * 1000)
    return min(999, thousandths) / 1000


def _is_a_fix(culprit: Culprit) -> bool:
    if UNSET in (culprit.good, culprit.bad):
        return False
    return is_ordered(culprit.axis) and versions.natural(culprit.good) > versions.natural(culprit.bad)


def _compare_url(runner: ProbeRunner, boundary: Boundary) -> str:
    """A link to the commits between two nightlies, or nothing for any other boundary."""
    if boundary.key != "tensorflow":
        return ""
    ends = [boundary.good, boundary.bad]
    days = [versions.nightly_date(end["tensorflow"]) for end in ends]
    if None in days:
        return ""
    older, newer = sorted(ends, key=lambda end: versions.parse(end["tensorflow"]))
    older_commit = _commit_of(runner, older)
    newer_commit = _commit_of(runner, newer)
    if older_commit and newer_commit:
        return f"{COMPARE}/{older_commit}...{newer_commit}"
    # A wheel that does not import cannot tell its commit, so the days stand in.
    first_day, last_day = sorted(map(str, days))
    return f"{COMPARE}/master@%7B{first_day}%7D...master@%7B{last_day}%7D"


def _commit_of(runner: ProbeRunner, settings: Settings) -> str:
    """The commit that this TensorFlow said it was built from, or nothing."""
    first_attempt = runner.attempts(settings)[0]
    imported = runner.evaluator.run.timeline(first_attempt).last("imported")
    if not imported:
        return ""
    match = COMMIT.search(imported.get("git", ""))
    if match is None:
        return ""
    return match[1]
