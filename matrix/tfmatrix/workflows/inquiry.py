"""Starting `why` on what a user named: a target and its ends, or an earlier run. The inquiry itself is in `why/`."""

import contextlib
import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.again import located, stored_plan
from tfmatrix.bundle.opening import StrangersRun, check_resumable, open_to_repeat
from tfmatrix.config.cluster import host_for
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Matrix, Options
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import FILE_KEY
from tfmatrix.model.why import Why
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.environments.rebuilding import rebuild_both, rebuild_one
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.settings import Settings, spelled
from tfmatrix.workflows.overrides import overridden
from tfmatrix.workflows.request import Request, open_request
from tfmatrix.workflows.rerun import attempts_for_flaky_cells
from tfmatrix.workflows.why.driver import Inquiry, ask
from tfmatrix.workflows.why.earlier import ends_in


@dataclass(frozen=True)
class WhyQuestion:
    good: Settings
    bad: Settings
    """Either end is empty if it was not given."""
    tries_switches: bool = True
    command: str = "why"
    """The command that asks, for messages."""


@dataclass(frozen=True)
class FinishedWhy:
    answer: Why
    folder: Path


def run_why(context: Context, request: Request, question: WhyQuestion, folder: Path | None) -> FinishedWhy:
    if not request.targets and not request.overrides.names_a_module:
        fix = "Name a run's folder, or a script: tfmatrix why train.py --good 2.15 --bad 2.18"
        raise UserError("There is nothing to explain.", fix)
    with contextlib.ExitStack() as stack:
        inquiry = open_inquiry(context, request, question, stack)
        check_resumable(folder, inquiry.planner.matrix)
        run, answer = ask(inquiry, folder)
    return FinishedWhy(answer, run.folder)


def open_inquiry(context: Context, request: Request, question: WhyQuestion, stack: contextlib.ExitStack) -> Inquiry:
    """The script and the two ends that a request names. They stay on disk until `stack` closes."""
    for target in request.targets:
        if "/" in target and not Path(target).suffix and not os.path.exists(target):
            raise UserError(f"There is no run's folder {target}.", "Name a folder that tfmatrix wrote, or a script.")
    if any(Run(Path(target)).has_plan for target in request.targets):
        return _into_a_run(context, request, question, stack)
    return _into_a_target(context, request, question, stack)


def _into_a_target(context: Context, request: Request, question: WhyQuestion, stack: contextlib.ExitStack) -> Inquiry:
    workload = stack.enter_context(open_request(request))
    matrix = workload.matrix
    good = None
    if question.good:
        matrix = _timing_if_asked(matrix)
    elif matrix.options.compare:
        raise UserError("--compare needs a second cell to compare with.", "Name one with --good.")
    planner = _planner(context, matrix, workload.scenarios, question)
    if FILE_KEY in question.good | question.bad:
        return _between_files(planner, question)
    bad = planner.exact(question.bad)
    if question.good:
        good = planner.exact(question.good)
        if planner.cell(good).id == planner.cell(bad).id:
            raise UserError("--good and --bad name the same settings.", "Give the two that differ.")
    # An end may leave TensorFlow to the other flags, or to its default.
    version = planner.cell(bad).axes.get("tensorflow")
    if version and not bad:
        bad = {"tensorflow": version}
    return Inquiry(planner, good, bad, question.tries_switches)


def _between_files(planner: Planner, question: WhyQuestion) -> Inquiry:
    good = None
    if question.good:
        ends = rebuild_both(planner, question.good, question.bad)
        good = ends.good
    else:
        ends = rebuild_one(planner, question.bad)
    for note in ends.notes:
        planner.index.context.events.notice(note)
    return Inquiry(ends.planner, good, ends.bad, question.tries_switches, first_planner=planner)


def _timing_if_asked(matrix: Matrix) -> Matrix:
    """To give a ratio is to ask why it is slow."""
    options = matrix.options
    if options.slow_ratio == Options.slow_ratio or Kind.SLOW in options.fail_on:
        return matrix
    options = dataclasses.replace(options, fail_on=(*options.fail_on, Kind.SLOW.value))
    return dataclasses.replace(matrix, options=options)


def _into_a_run(context: Context, request: Request, question: WhyQuestion, stack: contextlib.ExitStack) -> Inquiry:
    source, *others = request.targets
    if others:
        raise UserError("A run cannot be combined with other targets.", "Name its folder alone.")
    run = open_to_repeat(source, stack)
    if isinstance(run, StrangersRun):
        fix = "Name that file itself, and give its ends with --good and --bad."
        raise UserError(f"{source} was made from a bundle or an issue, so a stranger chose its cells.", fix)
    plan = stored_plan(run)
    if plan.is_a_crossload:
        raise UserError(
            f"{source} was made by crossload.", "Put a saved model beside the loading script, and name that."
        )
    matrix = overridden(dataclasses.replace(plan.matrix, axes={}), request.overrides)
    if question.good or question.bad:
        fix = "Choose one with --only. For --good and --bad, name the script instead."
        raise UserError("A run's own cells are the ends.", fix)

    ends = ends_in(run, plan, matrix.options.only)
    for key, values in matrix.axes.items():
        if values != (ends.bad.settings.get(key),):
            problem = f"A run's own cells are the ends, so {key} cannot be set to {','.join(values)}."
            raise UserError(problem, "Leave that flag out, or name the script instead.")
    matrix = dataclasses.replace(matrix, axes={})
    repeat = max(matrix.options.repeat, attempts_for_flaky_cells([ends.failure]) or 1)
    differs = ends.failure.kind == Kind.MISMATCH and bool(ends.failure.reference)
    compares = ends.good is not None and (matrix.options.compare or differs)
    options = dataclasses.replace(matrix.options, repeat=repeat, compare=compares)
    scenario = located(plan.scenarios[ends.scenario], run, matrix)
    planner = _planner(context, dataclasses.replace(matrix, options=options), {scenario.name: scenario}, question)

    bad = planner.exact(ends.bad.settings)
    context.events.notice(f"The bad end is {spelled(bad, bad.keys())}. --only chooses another.")
    good = None
    if ends.good:
        good = ends.good.settings
    locks = {planner.cell(end.settings).environment: end.lock for end in (ends.good, ends.bad) if end and end.lock}
    return Inquiry(planner, good, bad, question.tries_switches, run, locks)


def _planner(context: Context, matrix: Matrix, scenarios: dict[str, Scenario], question: WhyQuestion) -> Planner:
    return Planner(matrix, Index(context), host_for(matrix), scenarios, purpose=f"`{question.command}`")
