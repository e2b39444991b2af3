"""The outcome of one attempt."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tfmatrix.judge import checks, endings, gpu, silent, workers
from tfmatrix.judge.blame import explained
from tfmatrix.judge.findings import ALLOWED, Case, Finding, error
from tfmatrix.judge.imports import broken_import
from tfmatrix.judge.setting import Setting
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Raised, Timeline

MOST_NOTES = 50
MOST_OTHER_FAILURES = 3


@dataclass(frozen=True)
class _Sorted:
    """The findings that fail the cell, and what is said of the others."""

    failures: list[Outcome]
    notes: list[str]


def judge(seen: Observation, setting: Setting) -> Outcome:
    timeline = seen.timeline
    plain = _unexplained(seen, setting)
    # These notes are set aside, because an explanation may replace the outcome and bring notes of its own.
    without_notes = dataclasses.replace(plain, notes=())
    outcome = explained(without_notes, seen, setting, _exception_behind(plain, timeline))

    notes = [*outcome.notes, *seen.notes]
    notes += [str(event.get("text")) for event in timeline.all("note")]
    notes += gpu.remarks(seen.telemetry)
    notes += plain.notes
    notes += gpu.work_on_the_cpu(timeline)
    distinct_notes = tuple(dict.fromkeys(notes))
    return dataclasses.replace(outcome, notes=distinct_notes[:MOST_NOTES])


def _unexplained(seen: Observation, setting: Setting) -> Outcome:
    """A script is judged only if its card and its environment were sound, and it agreed to run."""
    if host_fault := gpu.host_fault(seen.telemetry):
        return host_fault
    if broken := broken_import(seen, setting):
        return broken
    if declined := seen.timeline.last("decline"):
        return Outcome("skip", Kind.DECLINED, str(declined.get("reason")))
    if unstarted := seen.timeline.last("cannot-start"):
        return error(Kind.BUILD, str(unstarted.get("text")))
    return _of_the_script(seen, setting)


def _exception_behind(outcome: Outcome, timeline: Timeline) -> Raised | None:
    if outcome.kind == Kind.IMPORT:
        return timeline.raised("import-failed")
    return timeline.raised()


def _of_the_script(seen: Observation, setting: Setting) -> Outcome:
    ending = endings.from_ending(seen, setting.options)
    has_finished = seen.ending == "exit" and ending is None
    case = Case(seen, setting.cell.on_gpu, has_finished)
    found = _sort(_findings(case, setting), setting.options)
    failures = _ranked(ending, found.failures)

    notes = list(found.notes)
    notes += _other_failures(failures)
    notes += _remarks(seen, has_ended_well=ending is None)
    unchecked: list[str] = []
    if ending is None or ending.kind == Kind.TIMEOUT:
        unchecked += checks.with_nothing_to_look_at(seen, setting.options)

    if failures:
        outcome = failures[0]
        notes += unchecked
    elif unchecked:
        outcome = checks.not_checked(" ".join(unchecked))
    else:
        outcome = _passed(seen)
    return dataclasses.replace(outcome, notes=(*notes, *outcome.notes))


def _findings(case: Case, setting: Setting) -> Iterator[Finding]:
    """A worker's death comes first, because training that did not happen follows from it."""
    yield from workers.failures(case.seen)
    yield from silent.failures(case)
    yield from silent.inefficiencies(case, setting)


def _sort(findings: Iterable[Finding], options: Options) -> _Sorted:
    """Of the findings that do not fail the cell, the first of each kind becomes a note."""
    failures = []
    notes: dict[str | None, str] = {}
    for finding in findings:
        outcome = finding.outcome
        excuse = finding.excuse
        if not excuse and outcome.kind in options.allow:
            excuse = ALLOWED
        if excuse or finding.is_note:
            notes.setdefault(outcome.kind, _as_a_note(outcome, excuse))
        else:
            failures.append(outcome)
    for failure in failures:
        notes.pop(failure.kind, None)
    return _Sorted(failures, list(notes.values()))


def _as_a_note(outcome: Outcome, excuse: str) -> str:
    message = outcome.message.rstrip(".")
    return f"{outcome.kind}: {message}. {excuse}".strip()


def _ranked(ending: Outcome | None, failures: list[Outcome]) -> list[Outcome]:
    """All that went wrong, with what describes the attempt best at the front."""
    if ending is None:
        return failures
    # A loop that the clock cut off, or that gave up by itself, is better described by what had gone wrong in it.
    if ending.kind in (Kind.TIMEOUT, Kind.EXIT):
        return [*failures, ending]
    return [ending, *failures]


def _other_failures(ranked: Sequence[Outcome]) -> Iterator[str]:
    if not ranked:
        return
    first, *others = ranked
    for other in others[:MOST_OTHER_FAILURES]:
        if other.kind not in (first.kind, Kind.EXIT):
            yield f"Also {other.kind}: {other.message}"


def _remarks(seen: Observation, has_ended_well: bool) -> Iterator[str]:
    died = re.search(r"^Exception in thread \S+", seen.output, re.MULTILINE)
    if died:
        heading = died[0].rstrip(":")
        yield f"A worker died of an exception; look for `{heading}` in the log."
    if not has_ended_well:
        return
    if seen.timeline.main_pid is None:
        yield "The probe cannot run on this Python, so only the exit status and the output were watched."
    elif not seen.timeline.has_imported_a_backend:
        yield "The script never imported TensorFlow."


def _passed(seen: Observation) -> Outcome:
    timeline = seen.timeline
    outcome = Outcome("pass")
    if seen.ending == "stopped":
        outcome = endings.stopped_as_asked(timeline)
    basis = f"{checks.basis(timeline)} {gpu.basis(timeline)}".strip()
    return dataclasses.replace(outcome, basis=basis)
