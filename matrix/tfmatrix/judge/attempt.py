"""The outcome of one attempt."""

import dataclasses
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tfmatrix.judge import checks, endings, gpu, silent, workers
from tfmatrix.judge.causes import Diagnosis, diagnose
from tfmatrix.judge.findings import ALLOWED, Finding, fault
from tfmatrix.judge.signatures import headline, without_particulars
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation
from tfmatrix.model.plan import OTHER_BACKENDS, Cell
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.timeline import Raised, Timeline
from tfmatrix.util import units, versions

CURVE_POINTS = 300


@dataclass(frozen=True)
class Setting:
    """What the judge needs to know besides the observation."""

    cell: Cell
    scenario: Scenario
    options: Options
    tensorflow: str = ""
    """The version that imported when the environment was checked."""
    import_error: str = ""

    def fails_on(self, kind: str) -> bool:
        return kind in self.options.fail_on or kind in self.scenario.fail_on

    def looks_for(self, kind: str) -> bool:
        return self.fails_on(kind) or kind not in self.scenario.ignore


def judge(seen: Observation, setting: Setting) -> Outcome:
    timeline = seen.timeline
    notes = [*seen.notes, *(str(event.get("text")) for event in timeline.all("note")), *gpu.remarks(seen.telemetry)]
    outcome = gpu.host_fault(seen.telemetry) or broken_import(seen, setting) or _of_the_script(seen, setting, notes)
    notes += gpu.work_on_the_cpu(timeline)
    raised = timeline.raised("import-failed" if outcome.kind == "import" else "exception")
    outcome = explained(outcome, seen, setting, raised)
    return dataclasses.replace(outcome, notes=tuple(dict.fromkeys((*outcome.notes, *notes)))[:50])


def explained(outcome: Outcome, seen: Observation, setting: Setting, raised: Raised | None) -> Outcome:
    """Add the known cause, and turn into an error what the environment or an unused GPU accounts for."""
    if outcome.status == "skip" or outcome.kind in ("host", "missing-module"):
        return outcome
    text = f"{raised.type}: {raised.message}" if raised else outcome.message
    diagnosis = diagnose(seen.output, text, setting.cell.on_gpu)
    if setting.cell.on_gpu and outcome.status != "error":
        blamed = diagnosis is not None and diagnosis.rule.error is not None and outcome.status == "fail"
        if not blamed and (unused := gpu.unused(outcome, seen.timeline, diagnosis)):
            return unused
    if diagnosis is None or not _applies(diagnosis, outcome):
        return outcome
    if diagnosis.rule.error and outcome.status == "fail":
        outcome = dataclasses.replace(outcome, status="error", kind=diagnosis.rule.error, signature=diagnosis.rule.id)
    return dataclasses.replace(outcome, cause=diagnosis.cause)


def _applies(diagnosis: Diagnosis, outcome: Outcome) -> bool:
    """A warning in the output explains an exception or a crash. It says nothing about a pass or a diverging loss."""
    loud = outcome.kind in ("exception", "exit", "crash", "oom", "import")
    return (loud and not (diagnosis.rule.fallback and outcome.kind != "import")) or (
        outcome.kind == "hang" and diagnosis.rule.gpu and not diagnosis.rule.error and not diagnosis.rule.fallback
    )


def broken_import(seen: Observation, setting: Setting) -> Outcome | None:
    timeline = seen.timeline
    needed = setting.cell.keras_backend if setting.cell.keras_backend in OTHER_BACKENDS else "tensorflow"
    imports = [event for event in timeline.all("imported") if event.get("name", "tensorflow") == needed]
    if imports:
        return _shadowed(imports[-1], setting) if needed == "tensorflow" else None
    does_without = needed != "tensorflow" or bool(timeline.last("backend"))
    raised = timeline.raised("import-failed")
    if raised:
        detail = headline(raised)
    elif timeline.is_importing and (ending := endings.from_ending(seen, setting.options)):
        detail = ending.message
    elif setting.import_error and not does_without:
        detail = _last_error(setting.import_error)
    else:
        return None
    text = f"{OTHER_BACKENDS.get(needed, 'TensorFlow')} does not import: {detail}"
    return Outcome("error", "import", text, f"import {without_particulars(detail)}")


def _shadowed(imported: dict[str, str], setting: Setting) -> Outcome | None:
    found, wanted = versions.try_parse(imported["version"]), versions.try_parse(setting.tensorflow)
    if wanted and (found is None or found.release != wanted.release):
        text = f"`import tensorflow` found {imported['file']}, not TensorFlow {setting.tensorflow}. Rename that file."
        return Outcome("error", "import", text, "import shadowed")
    return None


def _last_error(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    return next((line for line in reversed(lines) if "Error: " in line and not line.startswith(" ")), lines[-1])


def _of_the_script(seen: Observation, setting: Setting, notes: list[str]) -> Outcome:
    timeline, options = seen.timeline, setting.options
    if declined := timeline.last("decline"):
        return Outcome("skip", "declined", str(declined.get("reason")))
    if unstarted := timeline.last("cannot-start"):
        return Outcome("error", "build", str(unstarted.get("text")), "build")
    ending = endings.from_ending(seen, options)
    has_finished = seen.ending == "exit" and not ending
    wrong = _failures(_findings(seen, setting, has_finished), options, notes)
    # A loop that the clock cut off, or that gave up by itself, is better described by what had gone wrong in it.
    ranked = (
        [*wrong, ending] if ending and ending.kind in ("timeout", "exit") else [ending, *wrong] if ending else wrong
    )
    notes += [f"Also {each.kind}: {each.message}" for each in ranked[1:4] if each.kind not in (ranked[0].kind, "exit")]
    notes += _remarks(seen, has_ended_well=not ending)
    unchecked = [] if ending and ending.kind != "timeout" else list(checks.with_nothing_to_look_at(seen, options))
    if ranked:
        notes += unchecked
        return ranked[0]
    if unchecked:
        return checks.not_checked(" ".join(unchecked))
    basis = f"{checks.basis(timeline)} {gpu.basis(timeline)}".strip()
    if seen.ending != "stopped":
        return Outcome("pass", basis=basis)
    notes.append(stopped_as_asked(timeline))
    return Outcome("pass", message=notes[-1], basis=basis)


def stopped_as_asked(timeline: Timeline) -> str:
    done = units.plural(timeline.latest.count, "step") if timeline.latest else "no step that tfmatrix could see"
    return f"Stopped as asked, after {done}."


def forbidden(line: str) -> Outcome:
    return fault("output", f"--fail-if matched this line: {line}")


def _findings(seen: Observation, setting: Setting, has_finished: bool) -> Iterator[Finding]:
    """A worker's death comes first, because training that did not happen follows from it."""
    yield from workers.failures(seen)
    yield from silent.wrong_results(seen.timeline, has_finished)
    if seen.forbidden_line is not None:
        yield Finding(forbidden(seen.forbidden_line))
    for found in silent.inefficiencies(seen.timeline, setting.cell.on_gpu):
        if setting.looks_for(found.kind or ""):
            yield Finding(found, is_note=not setting.fails_on(found.kind or ""))


def _failures(findings: Iterable[Finding], options: Options, notes: list[str]) -> list[Outcome]:
    """The findings that fail the cell. Of the others, the first of each kind becomes a note."""
    failures = []
    noted: dict[str | None, str] = {}
    for finding in findings:
        outcome = finding.outcome
        excuse = finding.excuse or (ALLOWED if outcome.kind in options.allow else "")
        if excuse or finding.is_note:
            sentence = f"{outcome.message.rstrip('.')}."
            noted.setdefault(outcome.kind, f"{outcome.kind}: {sentence} {excuse}".strip())
        else:
            failures.append(outcome)
    failed_kinds = {outcome.kind for outcome in failures}
    notes += [note for kind, note in noted.items() if kind not in failed_kinds]
    return failures


def _remarks(seen: Observation, has_ended_well: bool) -> Iterator[str]:
    if died := re.search(r"^Exception in thread \S+", seen.output, re.M):
        yield f"A worker died of an exception; look for `{died[0].rstrip(':')}` in the log."
    if has_ended_well and seen.timeline.main_pid is None:
        yield "The probe needs Python 3.6, so only the exit status and the output were watched."
    elif has_ended_well and not seen.timeline.has_imported_a_backend:
        yield "The script never imported TensorFlow."


def measures(timeline: Timeline) -> dict[str, float]:
    found = {str(event["name"]): float(event["value"]) for event in timeline.all("measure")}
    found.update(gpu.measures(timeline))
    if shares := [wait[0] for stream in timeline.training if (wait := silent.waiting(stream))]:
        found["input_wait_share"] = round(max(shares), 3)
    return {name: value for name, value in found.items() if math.isfinite(value)}


def script_seconds(timeline: Timeline) -> float | None:
    imported, end = timeline.last("imported"), timeline.last("end")
    return end["t"] - imported["t"] if imported and end else None


def curves(timeline: Timeline) -> dict[str, tuple[tuple[float, float], ...]]:
    steps = max((stream.steps for stream in timeline.training), key=len, default=[])
    series: dict[str, Sequence[tuple[int, float | None]]] = {
        "loss": max((stream.losses for stream in timeline.loss_streams), key=len, default=[]),
        "step_seconds": [(step.number, step.seconds) for step in steps],
        "memory": [(step.number, step.memory) for step in steps],
    }
    found = {}
    for name, points in series.items():
        finite = [(float(x), float(f"{y:.6g}")) for x, y in points if y is not None and math.isfinite(y)]
        if finite:
            found[name] = (*finite[: -1 : len(finite) // CURVE_POINTS + 1], finite[-1])
    return found
