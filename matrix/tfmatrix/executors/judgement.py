"""From what was observed of an attempt to its record. A live attempt and a stored one take the same way."""

import dataclasses
from pathlib import Path

from tfmatrix.executors.suite_tally import SuiteTally, runs_tests
from tfmatrix.judge.attempt import judge
from tfmatrix.judge.metrics import curves, measures, script_seconds, step_seconds
from tfmatrix.judge.setting import Setting
from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.observation import Circumstances, Observation, Observed
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.timeline import Timeline


def setting_of(plan: Plan, cell: Cell, circumstances: Circumstances) -> Setting:
    options = dataclasses.replace(plan.matrix.options, stall=circumstances.stall, steps=circumstances.steps)
    scenario = plan.scenarios[cell.scenario]
    return Setting(cell, scenario, options, circumstances.tensorflow, circumstances.import_error)


def judged(attempt: Attempt, observed: Observed, plan: Plan, cell: Cell, folder: Path) -> Attempt:
    """The attempt, with every field that follows from its observations set anew. Its files are in `folder`."""
    setting = setting_of(plan, cell, observed.circumstances)
    first = observed.processes[""]
    if runs_tests(first, setting):
        attempt = _with_suite(attempt, observed, setting, folder)
    else:
        attempt = dataclasses.replace(_with_process(attempt, first), outcome=judge(first, setting), tests=())
    return dataclasses.replace(attempt, outcome=_with_notes(attempt.outcome, observed.circumstances))


def _with_suite(attempt: Attempt, observed: Observed, setting: Setting, folder: Path) -> Attempt:
    tally = SuiteTally(setting, folder)
    for place, seen in observed.processes.items():
        tally.add(place, seen)
        if not tally.needs_restart:
            break
    result = tally.result()
    return dataclasses.replace(_with_process(attempt, result.seen), outcome=result.outcome, tests=result.tests)


def _with_process(attempt: Attempt, seen: Observation) -> Attempt:
    timeline = seen.timeline
    steps = 0
    if timeline.main:
        steps = timeline.main.count
    return dataclasses.replace(
        attempt,
        ending=seen.ending,
        exit_code=seen.exit_code,
        seconds=round(seen.seconds, 3),
        steps=steps,
        step_seconds=step_seconds(timeline),
        script_seconds=script_seconds(timeline),
        measures=measures(timeline),
        curves=curves(timeline),
        cuda_libraries=_cuda_libraries(timeline),
        telemetry=seen.telemetry,
    )


def _cuda_libraries(timeline: Timeline) -> tuple[str, ...]:
    paths: set[str] = set()
    for report in timeline.all("gpu"):
        paths.update(map(str, report.get("libraries", ())))
    return tuple(sorted(paths))


def _with_notes(outcome: Outcome, circumstances: Circumstances) -> Outcome:
    notes = [*circumstances.lock_notes, *outcome.notes]
    if circumstances.warm_note and outcome.status == "pass":
        notes.append(circumstances.warm_note)
    return dataclasses.replace(outcome, notes=tuple(notes))
