"""A bisection's answer as text that fits in a bug report."""

import shlex

from tfmatrix.model.bisection import Bisection, Culprit, TestedValue
from tfmatrix.model.selectors import is_versioned
from tfmatrix.report.commands import axis_flags
from tfmatrix.report.text import axis_name, one_line, settings
from tfmatrix.util import versions
from tfmatrix.util.units import plural
from tfmatrix.workflows.bisect.axis import SEVERAL, Boundary

ONLY_FOR_BISECTING = {"--good": 1, "--bad": 1, "--match": 1, "--confidence": 1, "--any-failure": 0, "--no-blame": 0}


def why_inconclusive(boundary: Boundary) -> str:
    good, bad = boundary.tallies[0], boundary.tallies[-1]
    outcome = boundary.answer.outcome
    if outcome == "untestable-end":
        which, untestable = ("bad", bad.untestable) if bad.untestable else ("good", good.untestable)
        assert untestable
        if not untestable.other_failure:
            return f"The {which} end cannot be tested: {untestable.reason}"
        if which == "bad":
            return f"The bad end fails, but --match does not match it: {untestable.reason}"
        how = "fails in another way" if bad.failures else "fails and the bad end passes, so they may be swapped"
        return f"The good end {how}: {untestable.reason}"
    if outcome == "good-end-fails":
        return (
            f"No good end is known: {boundary.line.values[0]} does not pass either. Without --good, this strides back."
        )
    if outcome == "bad-end-passes":
        both = "Both ends pass" if good.passes else "The bad end passes"
        return f"{both} (the bad end was tried {bad.passes} times). Many faults live in a window of versions."
    if outcome == "inconsistent":
        return "The evidence fits no single boundary: a version past it passes far more often than those that fail."
    return "The failure is too rare to place within the limit on attempts."


def scan_command(boundary: Boundary, command: str) -> str:
    """The `run` that shows every version between the ends."""
    key, values = boundary.key, boundary.line.values
    if key == SEVERAL or not (is_versioned(key) or key == "as_of"):
        return ""
    words, kept, skip = shlex.split(command)[2:], [], 0
    for position, word in enumerate(words):
        if word == "--":
            kept += words[position:]
            break
        name, equals, _ = word.partition("=")
        if skip:
            skip -= 1
        elif name in ONLY_FOR_BISECTING:
            skip = 0 if equals else ONLY_FOR_BISECTING[name]
        else:
            kept.append(word)
    ordered = sorted(values, key=versions.natural)
    if key == "as_of" or versions.nightly_date(ordered[-1]):
        scanned = list(dict.fromkeys([*ordered[:: max(1, len(ordered) // 8)], ordered[-1]]))
    elif key in ("python", "cuda", "cudnn") or len(ordered) <= 8:
        scanned = [f"{ordered[0]}..{ordered[-1]}"]
    else:
        scanned = [f"{versions.minor(ordered[0])}..{versions.minor(ordered[-1])}"]
    axes = {name: [value] for name, value in boundary.base.items()} | {key: scanned}
    cut = kept.index("--") if "--" in kept else len(kept)
    return shlex.join(["tfmatrix", "run", *kept[:cut], *axis_flags(axes), *kept[cut:]])


def describe(result: Bisection) -> str:
    lines = [_headline(result)]
    if len(result.culprits) > 1 and result.culprits[0].axis == result.axis:
        lines[0] += f" That needs {' and '.join(f'{each.axis}={each.bad}' for each in result.culprits[1:])}."
    if result.failure:
        lines.append(f"  failure    {result.failure}")
    if result.held:
        lines.append(f"  held       {settings(result.held)}")
    if result.outcome != "inconclusive":
        flaky = f"; it shows in about {result.rate:.0%} of attempts" if result.rate < 1 else ""
        lines.append(f"  certainty  {result.confidence:.1%}{flaky}")
    lines.append(f"  cost       {plural(result.probes, 'setting')}, {plural(result.attempts, 'attempt')}")
    for axis in dict.fromkeys(each.axis for each in result.evidence):
        rows = [each for each in result.evidence if each.axis == axis]
        width = max(len(row.value) for row in rows)
        lines += ["", f"{axis_name(axis)}, from the good end to the bad:"]
        lines += [f"  {row.value:<{width}}  {_finding(row)}" for row in rows]
    remarks = [*_remarks(result), *result.notes]
    lines += ["", *remarks] if remarks else []
    lines.append("")
    lines += [f"Commits between them: {result.compare_url}"] if result.compare_url else []
    lines += [f"Scan between the ends: {result.suggestion}"] if result.suggestion else []
    lines.append(f"Repeat: {result.command}")
    return "\n".join(line[: len(line) - len(line.lstrip())] + line.lstrip().replace("\n", " ") for line in lines)


def _headline(result: Bisection) -> str:
    if result.outcome == "inconclusive":
        return f"{result.scenario}: no answer."
    name = axis_name(result.axis)
    if result.untested:
        change = "is fixed" if result.finds_fix else "starts to fail"
        return f"{result.scenario} {change} somewhere between {name} {result.good} (good) and {result.bad} (bad)."
    if result.finds_fix:
        return f"{result.scenario} is fixed in {name} {result.good}; {result.bad} is the last that fails."
    return f"{result.scenario} starts to fail in {name} {result.bad}; {result.good} is the last that passes."


def _finding(row: TestedValue) -> str:
    if row.untested_because:
        return f"untested  {one_line(row.untested_because)[:160]}"
    return f"{'bad ' if row.failures else 'good'}      failed {row.failures} of {row.attempts}"


def _remarks(result: Bisection) -> list[str]:
    remarks = []
    if result.first_failure:
        remarks.append(
            f"The failure changes form: {result.good} is the last pass, {result.first_failure} is the first failure of "
            f"any kind, and {result.bad} is the first with this signature. --any-failure would follow either."
        )
    elif result.untested:
        remarks.append(f"The change may be in any of these, which could not be tested: {', '.join(result.untested)}.")
    if result.culprits:
        together = " together" if len(result.culprits) > 1 else ""
        remarks.append(f"At fault{together}: {'; '.join(map(_culprit, result.culprits))}.")
    yanked = {(result.axis, result.yanked), *((each.axis, each.yanked) for each in result.culprits)}
    remarks += [
        f"In the gap, but yanked and so not tried: {axis_name(a)} {', '.join(v)}." for a, v in sorted(yanked) if v
    ]
    return remarks


def _culprit(culprit: Culprit) -> str:
    gap = f", with {', '.join(culprit.untested)} untested between" if culprit.untested else ""
    return f"{axis_name(culprit.axis)}, from {culprit.good} (good) to {culprit.bad} (bad){gap}"
