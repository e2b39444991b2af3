"""A triage in words: what breaks, since when, where, what to do today, and where to report it."""

import textwrap
from pathlib import Path

from packaging.utils import canonicalize_name

from tfmatrix.model.attempt import Outcome
from tfmatrix.model.bisection import Culprit
from tfmatrix.model.selectors import is_package
from tfmatrix.model.triage import Findings, Triage
from tfmatrix.report import text
from tfmatrix.report.newer import sentence_on
from tfmatrix.util import units
from tfmatrix.util.resources import table
from tfmatrix.workflows.bisect.settings import spelled

WIDTH = 116
TITLE_WIDTH = 14
MOST_PLACES = 2
LONGEST_FAILURE = 300
BUNDLE_CHECKS = {
    "reproduced": "which reproduced the failure when it was run again",
    "not-reproduced": "which did NOT reproduce the failure when it was run again",
    "not-checked": "which could not be run again",
}


def why_there_is_no_failure(outcome: Outcome) -> str:
    if outcome.status == "pass":
        return "The script passes. If it fails seldom, give --repeat 20. If its numbers are off, give --good."
    return f"The bad end gives no verdict on the script. {outcome.kind}: {outcome.message}"


def fixing_release(answer: Triage) -> str:
    """The latest release, if the script passes on it."""
    passing = [newer.tensorflow for newer in answer.newer if newer.name == "latest" and newer.result == "passes"]
    return "".join(passing)


def _culprits(answer: Triage) -> tuple[Culprit, ...]:
    return answer.bisection.culprits if answer.bisection else ()


def package_at_fault(answer: Triage) -> str:
    packages = [culprit.axis for culprit in _culprits(answer) if is_package(culprit.axis)]
    return canonicalize_name(packages[0]) if packages else "tensorflow"


def tracker_of(answer: Triage) -> str:
    package = package_at_fault(answer)
    return str(table("packages")["trackers"].get(package, f"https://pypi.org/project/{package}/"))


def findings_of(answer: Triage) -> Findings:
    return Findings(
        package=package_at_fault(answer),
        since=" ".join(_since(answer)),
        where=" ".join(_places(answer, with_lines=False)),
        workaround=answer.why.workarounds[0].change if answer.why and answer.why.workarounds else "",
        is_printed=bool(answer.reduction and answer.reduction.is_printed),
        newer=answer.newer,
    )


def sections(answer: Triage, folder: Path) -> dict[str, list[str]]:
    """The lines under each title. A line that begins with a space is code."""
    if answer.kind is None:
        return {"No failure": list(answer.notes)}
    failure = textwrap.shorten(text.one_line(answer.failure), LONGEST_FAILURE)
    found = {
        "Fixed": _fix(answer),
        "What breaks": [f"{answer.scenario} gives {answer.kind} with {spelled(answer.bad, answer.bad)}.", failure],
        "Known cause": [answer.cause.cause] if answer.cause else [],
        "Since when": [*(_since(answer) or [_why_not_bisected(answer)]), *map(sentence_on, answer.newer)],
        "Where": _where(answer),
        "Today": _today(answer),
        "Reproducer": _reproducer(answer),
        "Report it": _reporting(answer, folder),
        "Notes": list(answer.notes),
    }
    return {title: lines for title, lines in found.items() if lines}


def in_words(answer: Triage, folder: Path) -> str:
    shown = []
    for title, lines in sections(answer, folder).items():
        wrapped = [part for line in lines for part in _wrapped(line)]
        shown.append(f"{title:<{TITLE_WIDTH}}{wrapped[0]}")
        shown += [" " * TITLE_WIDTH + part for part in wrapped[1:]]
    return "\n".join(shown)


def _wrapped(line: str) -> list[str]:
    if line.startswith(" "):
        return [line]
    return textwrap.wrap(line, WIDTH - TITLE_WIDTH, break_long_words=False, break_on_hyphens=False) or [""]


def _fix(answer: Triage) -> list[str]:
    if release := fixing_release(answer):
        return [f"It passes on TensorFlow {release}, the latest release, so upgrade if you can."]
    nightlies = [newer.tensorflow for newer in answer.newer if newer.result == "passes"]
    return [f"It passes on the nightly, TensorFlow {nightly}, but on no release yet." for nightly in nightlies]


def _since(answer: Triage) -> list[str]:
    lines = []
    for culprit in _culprits(answer):
        name = text.axis_name(culprit.axis)
        if answer.bisection and answer.bisection.finds_fix:
            lines.append(f"{name} {culprit.good} mends it; {culprit.bad} is the last that fails.")
        else:
            lines.append(f"It fails with {name} {culprit.bad}, and passes with {culprit.good}.")
        if culprit.untested:
            lines.append(f"{units.plural(len(culprit.untested), 'version')} between them could not be tested.")
        if commit := culprit.commit:
            lines.append(f"The commit is {commit.id[:12]} of {commit.date}: {commit.title} {commit.url}".rstrip())
    if lines and answer.bisection and answer.bisection.companions_untried:
        lines.append("Other packages change with it, and were not tried one by one.")
    return lines


def _why_not_bisected(answer: Triage) -> str:
    reasons = (*answer.bisection.warnings, *answer.bisection.notes) if answer.bisection else ()
    return " ".join(["The bisection has no answer.", *reasons[:1]])


def _places(answer: Triage, with_lines: bool) -> list[str]:
    lines = []
    for place in answer.why.causes[:MOST_PLACES] if answer.why else ():
        at_line = f", at {place.line}" if with_lines and place.line else ""
        whose = "" if with_lines else " of the original model"
        lines.append(f"In step {place.step:,}{whose}{at_line}: {place.text}")
    return lines


def _where(answer: Triage) -> list[str]:
    if places := _places(answer, with_lines=True):
        return places
    return [f"At {answer.line}."] if answer.line else []


def _today(answer: Triage) -> list[str]:
    lines = [f"Not tried here: {answer.cause.next_step}"] if answer.cause else []
    for workaround in answer.why.workarounds[:1] if answer.why else ():
        lines += [f"It passes with {workaround.title}:", *textwrap.indent(workaround.change, "  ").splitlines()]
    if answer.good:
        changed = [key for key, value in answer.good.items() if answer.bad.get(key) != value]
        good_end_passes = bool(_culprits(answer)) or bool(answer.reduction and answer.reduction.run)
        if good_end_passes and len(changed) <= MOST_PLACES:
            lines.append(f"{'Or use' if lines else 'Use'} {spelled(answer.good, changed)}.")
    return lines or ["No workaround was found."]


def _reproducer(answer: Triage) -> list[str]:
    reduction = answer.reduction
    if reduction is None:
        return []
    if reduction.outcome != "reduced":
        return ["There is none, so the bundle holds your own script.", *reduction.notes]
    lines = [f"{reduction.script} has {units.plural(reduction.lines_after, 'line')}, from {reduction.lines_before:,}."]
    if reduction.files:
        lines.append("It needs some of your real values, which lie beside it and are not in the bundle.")
    if not reduction.stands_alone:
        lines.append("It may still read the project's files.")
    return lines


def _reporting(answer: Triage, folder: Path) -> list[str]:
    if not answer.bundle:
        return []
    where = f"At {answer.report_to}"
    if fixing_release(answer):
        where = f"Only if you need it mended in an older release, at {answer.report_to}"
    elif answer.cause:
        where = f"The cause is known, so only if it does not fit your case, at {answer.report_to}"
    check = BUNDLE_CHECKS[answer.bundle_check]
    return [where, f"Read and paste {folder / 'issue.md'}, and attach {answer.bundle}, {check}."]
