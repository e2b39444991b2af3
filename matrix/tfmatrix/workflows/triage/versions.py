"""The first stage: seeing the failure, and trying the script on the latest release and the nightly."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tfmatrix.engine import runs
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.selectors import needs_a_build
from tfmatrix.model.triage import Newer
from tfmatrix.plan.releases import Releases
from tfmatrix.report.files import write_run_reports
from tfmatrix.store.run import PLAN_FILE, Run
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import remove_tree
from tfmatrix.util.versions import newest_of_each_minor
from tfmatrix.workflows.bisect.failures import Follower, can_be_followed, same_failure
from tfmatrix.workflows.bisect.lines import catalogue_of
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.probe_runner import ProbeRunner
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.why.confirming import passes_needed
from tfmatrix.workflows.why.driver import Inquiry, comparing
from tfmatrix.workflows.why.failure import sight

ATTEMPTS_WITHOUT_A_GOOD_END = 5


@dataclass(frozen=True)
class Seen:
    inquiry: Inquiry
    """It has `--compare` if the script passes as it is written."""
    outcome: Outcome
    attempts_for_a_pass: int = 1
    """How often another version must pass before that is believed."""


def see_the_failure(inquiry: Inquiry, folder: Path) -> Seen:
    was_comparing = Run(folder).has_plan and Run(folder).plan().matrix.options.compare
    if inquiry.good is not None and was_comparing:
        inquiry = comparing(inquiry)
    seen = _see(inquiry, folder)
    if seen.outcome.status != "pass" or inquiry.good is None or inquiry.planner.matrix.options.compare:
        return seen
    inquiry.planner.index.context.events.notice("It passes as written, so its numbers are compared.")
    (folder / PLAN_FILE).unlink()
    remove_tree(folder / "cells")
    return _see(comparing(inquiry), folder)


def _see(inquiry: Inquiry, folder: Path) -> Seen:
    attempts = inquiry.planner.matrix.options.repeat
    if inquiry.good is None:
        attempts = max(attempts, ATTEMPTS_WITHOUT_A_GOOD_END)
    with _runner_in(folder, inquiry) as runner:
        if inquiry.good is not None:
            sight(runner, inquiry.good, 1)
        outcome = sight(runner, inquiry.bad, attempts).outcome
        passes = len(runner.attempts(inquiry.bad)) - 1
    return Seen(inquiry, outcome, passes_needed(1, passes) if passes and outcome.status != "pass" else 1)


def try_newer(seen: Seen, name: Literal["latest", "nightly"], folder: Path) -> Newer:
    """The newer TensorFlow brings its own Python and packages. Only the device, variables and parameters stay."""
    held = {key: values[0] for key, values in seen.inquiry.planner.matrix.axes.items()}
    inquiry = _with_ends_in_full(seen.inquiry, held)
    ready_made = ("image", "interpreter")
    kept = {key: value for key, value in inquiry.bad.items() if not needs_a_build(key) and key not in ready_made}
    try:
        settings = inquiry.planner.exact(kept | {"tensorflow": name})
    except UserError as error:
        return Newer(name, "untested", message=error.problem)
    with _runner_in(folder, inquiry) as runner:
        if inquiry.good is not None and runner.needs_reference:
            sight(runner, inquiry.good, 1)
        outcome = sight(runner, settings, seen.attempts_for_a_pass).outcome
    return Newer(name, _result(outcome, seen.outcome), settings["tensorflow"], outcome.message)


def newest_with_a_wheel(planner: Planner, bad: Settings, latest: str) -> Settings:
    """The bad end on the newest TensorFlow that its other settings allow. A Python that is held may rule some out."""
    releases = catalogue_of(Releases(planner.index).known("tensorflow")).usable
    for release in reversed(newest_of_each_minor(releases)):
        settings = bad | {"tensorflow": str(release)}
        if not planner.cell(settings).skip:
            return settings
    return bad | {"tensorflow": latest}


def _result(outcome: Outcome, failure: Outcome) -> Literal["passes", "fails", "fails-otherwise", "untested"]:
    if outcome.status == "pass":
        return "passes"
    if not can_be_followed(outcome):
        return "untested"
    return "fails" if same_failure(outcome, failure) else "fails-otherwise"


def _with_ends_in_full(inquiry: Inquiry, held: Settings) -> Inquiry:
    planner = inquiry.planner.with_matrix(dataclasses.replace(inquiry.planner.matrix, axes={}))
    good = None if inquiry.good is None else held | inquiry.good
    return dataclasses.replace(inquiry, planner=planner, good=good, bad=held | inquiry.bad)


@contextlib.contextmanager
def _runner_in(folder: Path, inquiry: Inquiry) -> Iterator[ProbeRunner]:
    planner = inquiry.planner
    with runs.opened(planner.index, planner.plan(inquiry.bad), folder, inquiry.earlier) as evaluator:
        for key, lock in inquiry.locks.items():
            evaluator.run.save_lock(key, lock)
        runner = ProbeRunner(planner, evaluator, Follower(), inquiry.bad)
        runner.reference = inquiry.good
        try:
            yield runner
        finally:
            write_run_reports(evaluator.run)
