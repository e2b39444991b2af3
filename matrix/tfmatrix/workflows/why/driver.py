"""A whole inquiry: see the failure, find its place, and try the switches."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path

from tfmatrix.engine import runs
from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Lock
from tfmatrix.model.why import Why
from tfmatrix.report.commands import rerun_cell_command
from tfmatrix.report.files import write_run_reports
from tfmatrix.store.run import PLAN_FILE, Run
from tfmatrix.util.files import remove_tree, write_atomic
from tfmatrix.workflows.bisect.failures import Follower
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.probe_runner import ProbeRunner
from tfmatrix.workflows.bisect.settings import Settings, spelled
from tfmatrix.workflows.resuming import how_to_resume
from tfmatrix.workflows.switching import Subject, source_of
from tfmatrix.workflows.why.failure import Sighting, sight
from tfmatrix.workflows.why.locating import Locator
from tfmatrix.workflows.why.remedies import Remedies
from tfmatrix.workflows.why.tracer import Tracer
from tfmatrix.workflows.why.wording import in_words

ATTEMPTS_WITHOUT_A_GOOD_END = 5
MOST_FRAMES = 4
FILTERS_TRACEBACKS = "traceback_utils"


@dataclass(frozen=True)
class Inquiry:
    planner: Planner
    good: Settings | None
    bad: Settings
    tries_switches: bool = True
    earlier: Run | None = None
    """The run whose failure this is about. Its scripts are used."""
    locks: dict[str, Lock] = field(default_factory=dict)
    """That run's locks, by the keys of this one's environments."""
    first_planner: Planner | None = None
    """If the ends were files, the planner as it was before they were rebuilt."""


def ask(inquiry: Inquiry, out: Path | None) -> tuple[Run, Why]:
    """The script first runs as it was written. If it passes so, it starts again under `--compare`."""
    has_begun_comparing = out is not None and Run(out).has_plan and Run(out).plan().matrix.options.compare
    if inquiry.good is not None and has_begun_comparing:
        inquiry = comparing(inquiry)
    run, answer = _ask_once(inquiry, out)
    if answer is None:
        inquiry.planner.index.context.events.notice("It passes as written, so its numbers are compared.")
        (run.folder / PLAN_FILE).unlink()
        remove_tree(run.folder / "cells")
        run, answer = _ask_once(comparing(inquiry), run.folder)
    assert answer
    return run, answer


def comparing(inquiry: Inquiry) -> Inquiry:
    planner = inquiry.planner
    options = dataclasses.replace(planner.matrix.options, compare=True)
    matrix = dataclasses.replace(planner.matrix, options=options)
    return dataclasses.replace(inquiry, planner=planner.with_matrix(matrix))


def _ask_once(inquiry: Inquiry, out: Path | None) -> tuple[Run, Why | None]:
    """There is no answer if the script passes, and a comparison is still to be tried."""
    planner = inquiry.planner
    context = planner.index.context
    with runs.opened(planner.index, planner.plan(inquiry.bad), out, inquiry.earlier) as evaluator:
        run = evaluator.run
        for key, lock in inquiry.locks.items():
            run.save_lock(key, lock)
        if run.folder != out:
            context.events.notice(how_to_resume(run.folder))
        try:
            answer = _Asking(inquiry, evaluator).answer()
            if answer:
                run.save_why(answer)
                write_atomic(run.folder / "why.txt", answer.text + "\n")
        finally:
            write_run_reports(run, context.stop.is_set())
    return run, answer


class _Asking:
    def __init__(self, inquiry: Inquiry, evaluator: Evaluator) -> None:
        self.inquiry = inquiry
        self.evaluator = evaluator
        self.options = inquiry.planner.matrix.options
        self.runner = ProbeRunner(inquiry.planner, evaluator, Follower(), inquiry.bad)
        self.runner.reference = inquiry.good
        self.notes: list[str] = []

    def answer(self) -> Why | None:
        inquiry = self.inquiry
        good = None
        if self.runner.needs_reference:
            good = self._see_the_good_end()
        bad = self._see_the_bad_end()
        if not self.runner.needs_reference:
            if bad.outcome.status == "pass" and inquiry.good is not None:
                return None
            good = self._see_the_good_end()

        answer = Why(scenario=bad.cell.scenario, good=inquiry.good, bad=inquiry.bad)
        if bad.outcome.status != "pass":
            answer = dataclasses.replace(answer, kind=bad.outcome.kind, failure=_message(bad))
        has_run = bad.failed or bad.attempt.outcome.status == "pass"
        if has_run and (bad.failed or good):
            answer = self._with_places(answer, bad, good)
        if bad.failed and inquiry.tries_switches:
            answer = self._with_workarounds(answer, bad)
        answer = dataclasses.replace(answer, notes=tuple(dict.fromkeys([*_remarks_on(bad), *self.notes])))
        text = in_words(answer, last_step=bad.first_steps[-1] - 1)
        return dataclasses.replace(answer, text=text)

    def _see_the_bad_end(self) -> Sighting:
        attempts = self.options.repeat
        if self.inquiry.good is None:
            attempts = max(attempts, ATTEMPTS_WITHOUT_A_GOOD_END)
        self.evaluator.context.events.notice("Running the bad end.")
        return sight(self.runner, self.inquiry.bad, attempts)

    def _see_the_good_end(self) -> Sighting | None:
        """None unless there is one, and it passes."""
        good = self.inquiry.good
        if good is None:
            return None
        self.evaluator.context.events.notice("Running the good end.")
        seen = sight(self.runner, good, most_attempts=1)
        if seen.outcome.status == "pass":
            return seen
        problem = f"The good end, {spelled(good, good.keys())}, does not pass, so nothing was held against it."
        self.notes.append(f"{problem} It gives {seen.outcome.kind}: {seen.outcome.message}")
        return None

    def _with_places(self, answer: Why, bad: Sighting, good: Sighting | None) -> Why:
        locator = Locator(Tracer(self.evaluator), bad, good)
        causes = locator.locate()
        self.notes += locator.notes
        where = None
        if causes:
            where = causes[0]
        elif bad.outcome.kind in (Kind.MISMATCH, Kind.NAN, Kind.DIVERGED):
            self.notes.append("The steps that were looked inside do not show where it begins.")
        return dataclasses.replace(answer, where=where, causes=tuple(causes), layers=tuple(locator.layers.values()))

    def _with_workarounds(self, answer: Why, bad: Sighting) -> Why:
        subject = Subject(bad.cell.axes | bad.attempt.labels, source_of(self.evaluator, bad.cell))
        remedies = Remedies(self.runner, self.inquiry.bad, bad, subject)
        workarounds = tuple(remedies.find())
        command = ""
        if workarounds:
            command = rerun_cell_command(str(self.evaluator.run.folder), workarounds[0].cell)
        return dataclasses.replace(
            answer,
            workarounds=workarounds,
            no_help=tuple(remedies.no_help),
            not_counted=remedies.not_counted,
            command=command,
        )


def _message(bad: Sighting) -> str:
    outcome = bad.outcome
    if outcome.where and outcome.where not in outcome.message:
        return f"At {outcome.where}: {outcome.message}"
    return outcome.message


def _remarks_on(bad: Sighting) -> list[str]:
    """What the failure itself says of its place and its cause."""
    remarks = []
    raised = bad.timeline.raised()
    path = [name for name in raised.inside if FILTERS_TRACEBACKS not in name] if raised else []
    if bad.failed and path and not bad.fails_its_own_check:
        if len(path) > MOST_FRAMES:
            path = [*path[: MOST_FRAMES - 1], "...", path[-1]]
        remarks.append("\n  ".join(["These calls lead to the error:", *path]))
    cause = bad.outcome.cause
    if cause:
        remarks.append(f"Known cause: {cause.cause} {cause.next_step}")
    return remarks
