"""A bisection's answer as text that fits in a bug report."""

from collections import defaultdict

from tfmatrix.model.bisection import Bisection, Commit, Culprit, TestedValue
from tfmatrix.model.revisions import REVISION_AXIS
from tfmatrix.report.text import axis_name, one_line, settings
from tfmatrix.util.units import plural
from tfmatrix.workflows.bisect.boundary import Boundary
from tfmatrix.workflows.bisect.settings import UNSET
from tfmatrix.workflows.bisect.tally import Tally

LONGEST_REASON = 160
MOST_COMMITS = 10


def why_inconclusive(boundary: Boundary) -> str:
    good = boundary.tallies[0]
    bad = boundary.tallies[-1]
    outcome = boundary.answer.outcome
    if outcome == "untestable-end":
        return _why_untestable(good, bad)
    if outcome == "good-end-fails":
        value = boundary.line.values[0]
        return f"No good end is known: {value} does not pass either. Without --good, this strides back."
    if outcome == "bad-end-passes":
        rest = f"(the bad end was tried {bad.passes} times). Many faults live in a window of versions."
        if good.passes:
            return f"Both ends pass {rest}"
        return f"The bad end passes {rest}"
    if outcome == "inconsistent":
        return "The evidence fits no single boundary: a version past it passes far more often than those that fail."
    return "The failure is too rare to place within the limit on attempts."


def _why_untestable(good: Tally, bad: Tally) -> str:
    if bad.untestable:
        if bad.other_failure:
            return f"The bad end fails, but --match does not match it: {bad.untestable.reason}"
        return f"The bad end cannot be tested: {bad.untestable.reason}"
    assert good.untestable
    reason = good.untestable.reason
    if not good.other_failure:
        return f"The good end cannot be tested: {reason}"
    if bad.failures:
        return f"The good end fails in another way: {reason}"
    return f"The good end fails and the bad end passes, so they may be swapped: {reason}"


def describe(result: Bisection) -> str:
    paragraphs = [
        list(result.warnings),
        [_headline(result) + _other_conditions(result), *_facts(result)],
        *_tables_of_evidence(result),
        [*_remarks(result), *result.notes],
        _next_steps(result),
    ]
    return "\n\n".join(_joined(lines) for lines in paragraphs if lines)


def _joined(lines: list[str]) -> str:
    return "\n".join(map(_unbroken, lines))


def _unbroken(line: str) -> str:
    """A script's message may hold line breaks, which would spoil the layout."""
    text = line.lstrip()
    indent = line.removesuffix(text)
    return indent + text.replace("\n", " ")


def _headline(result: Bisection) -> str:
    scenario = result.scenario
    if result.outcome == "inconclusive":
        return f"{scenario}: no answer."
    name = axis_name(result.axis)
    if result.good == UNSET:
        return f"{scenario} fails with {name} {result.bad}, and passes without it."
    if result.bad == UNSET:
        return f"{scenario} passes with {name} {result.good}, and fails without it."
    if result.untested:
        somewhere = f"somewhere between {name} {result.good} (good) and {result.bad} (bad)"
        if result.finds_fix:
            return f"{scenario} is fixed {somewhere}."
        return f"{scenario} starts to fail {somewhere}."
    if result.finds_fix:
        return f"{scenario} is fixed in {name} {result.good}; {result.bad} is the last that fails."
    return f"{scenario} starts to fail in {name} {result.bad}; {result.good} is the last that passes."


def _other_conditions(result: Bisection) -> str:
    """A sentence to follow the headline, when the failure needs other settings besides the one that it names."""
    if len(result.culprits) < 2 or result.culprits[0].axis != result.axis:
        return ""
    others = " and ".join(f"{culprit.axis}={culprit.bad}" for culprit in result.culprits[1:])
    return f" That needs {others}."


def _facts(result: Bisection) -> list[str]:
    lines = []
    if result.failure:
        lines.append(f"  failure    {result.failure}")
    if result.held:
        lines.append(f"  held       {settings(result.held)}")
    if result.outcome != "inconclusive":
        lines.append(f"  certainty  {_certainty(result)}")
    lines.append(f"  cost       {plural(result.probes, 'setting')}, {plural(result.attempts, 'attempt')}")
    return lines


def _certainty(result: Bisection) -> str:
    text = f"{result.confidence:.1%}"
    if result.rate < 1:
        text += f"; it shows in about {result.rate:.0%} of attempts"
    return text


def _tables_of_evidence(result: Bisection) -> list[list[str]]:
    rows_by_axis = defaultdict(list)
    for row in result.evidence:
        rows_by_axis[row.axis].append(row)
    return [_table(axis, rows) for axis, rows in rows_by_axis.items()]


def _table(axis: str, rows: list[TestedValue]) -> list[str]:
    width = max(len(row.value) for row in rows)
    name = "Revisions" if axis == REVISION_AXIS else axis_name(axis)
    lines = [f"{name}, from the good end to the bad:"]
    for row in rows:
        lines.append(f"  {row.value:<{width}}  {_finding(row)}")
    return lines


def _finding(row: TestedValue) -> str:
    if row.untested_because:
        return f"untested  {one_line(row.untested_because)[:LONGEST_REASON]}"
    count = f"failed {row.failures} of {row.attempts}"
    if row.failures:
        return f"bad       {count}"
    return f"good      {count}"


def _remarks(result: Bisection) -> list[str]:
    remarks = []
    if result.first_failure:
        remarks.append(
            f"The failure changes form: {result.good} is the last pass, {result.first_failure} is the first failure of "
            f"any kind, and {result.bad} is the first with this signature. --any-failure would follow either."
        )
    elif result.untested:
        remarks.append(f"The change may be in any of these, which could not be tested: {', '.join(result.untested)}.")
    if result.companions_untried:
        remarks.append(_not_blamed(result.culprits))
    elif result.culprits:
        remarks.append(_at_fault(result.culprits))
    for culprit in result.culprits:
        remarks += _commits_of(culprit)
    return remarks + _remarks_on_yanked(result)


def _commits_of(culprit: Culprit) -> list[str]:
    if culprit.commit:
        return ["The change is this commit:", *_commit(culprit.commit)]
    if not culprit.possible_commits:
        return []
    lines = [f"The change is one of these {len(culprit.possible_commits):,} commits, which could not be told apart:"]
    for commit in culprit.possible_commits[:MOST_COMMITS]:
        lines += _commit(commit)
    return lines


def _commit(commit: Commit) -> list[str]:
    return [f"  {commit.date}  {commit.title}", f"  {commit.url or commit.id}"]


def _not_blamed(culprits: tuple[Culprit, ...]) -> str:
    listed = "; ".join(map(_culprit, culprits))
    return f"The change comes with {listed}. Other packages change with it, and were not tried one by one."


def _at_fault(culprits: tuple[Culprit, ...]) -> str:
    listed = "; ".join(map(_culprit, culprits))
    if len(culprits) > 1:
        return f"At fault together: {listed}."
    return f"At fault: {listed}."


def _culprit(culprit: Culprit) -> str:
    text = f"{axis_name(culprit.axis)}, from {culprit.good} (good) to {culprit.bad} (bad)"
    if culprit.untested:
        text += f", with {', '.join(culprit.untested)} untested between"
    return text


def _remarks_on_yanked(result: Bisection) -> list[str]:
    gaps = {(culprit.axis, culprit.yanked) for culprit in result.culprits}
    gaps.add((result.axis, result.yanked))
    remarks = []
    for axis, yanked in sorted(gaps):
        if yanked:
            remarks.append(f"In the gap, but yanked and so not tried: {axis_name(axis)} {', '.join(yanked)}.")
    return remarks


def _next_steps(result: Bisection) -> list[str]:
    lines = []
    if result.compare_url:
        lines.append(f"Commits between them: {result.compare_url}")
    if result.suggestion:
        lines.append(f"Scan between the ends: {result.suggestion}")
    lines.append(f"Repeat: {result.command}")
    return lines
