"""A whole bisection: the ends, the settings that matter, the boundary on each, and the package at fault."""

import dataclasses
from pathlib import Path

from tfmatrix.engine import runs
from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.bisection import Bisection, Question
from tfmatrix.model.selectors import is_package
from tfmatrix.plan.releases import Releases
from tfmatrix.report.files import write_run_reports
from tfmatrix.sources import git
from tfmatrix.sources.settings import without_credentials
from tfmatrix.store.run import Run
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import write_atomic
from tfmatrix.workflows.bisect.blame import Blame, blame
from tfmatrix.workflows.bisect.boundary import Boundary
from tfmatrix.workflows.bisect.commits import narrow
from tfmatrix.workflows.bisect.environments.search import EnvironmentSearch
from tfmatrix.workflows.bisect.failures import Follower
from tfmatrix.workflows.bisect.lines import Lines
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.probe_runner import ProbeRunner
from tfmatrix.workflows.bisect.searcher import Searcher
from tfmatrix.workflows.bisect.settings import Settings, is_ordered
from tfmatrix.workflows.bisect.striding import axis_to_stride, stride_back
from tfmatrix.workflows.bisect.summary import summarise
from tfmatrix.workflows.bisect.two_ends import search_between
from tfmatrix.workflows.resuming import how_to_resume

AXES_THAT_MOVE_COMPANIONS = ("tensorflow", "as_of")


def bisect(planner: Planner, question: Question, out: Path | None) -> tuple[Run, Bisection]:
    """Raises Cancelled if it is interrupted, having written the reports of what ran."""
    if question.repository and not question.commits:
        raise UserError("--repository is for a search over commits.", "Add --commits.")
    if question.commits:
        git.check_location(planner.index.context, question.repository)
    environments = EnvironmentSearch.if_asked(planner, question)
    if environments:
        planner = environments.ends.planner
    good, bad = _exact_ends(planner, question, environments)
    _check_ends(planner, good, bad)
    question = dataclasses.replace(question, good=good, bad=bad, held=planner.matrix.axes)

    context = planner.index.context
    with runs.opened(planner.index, planner.plan(bad), out) as evaluator:
        run = evaluator.run
        context.events.notice(f"Probes go to {run.folder}.")
        if run.folder != out:
            context.events.notice(how_to_resume(run.folder))
        searcher = _searcher_for(planner, evaluator, question, bad)
        try:
            answer = _answer(searcher, question, environments)
            if environments:
                answer = environments.completed(answer, searcher)
            run.save_bisection(answer)
            write_atomic(run.folder / "bisect.txt", answer.text + "\n")
        finally:
            write_run_reports(run, context.stop.is_set())
    return run, answer


def _exact_ends(
    planner: Planner, question: Question, environments: EnvironmentSearch | None
) -> tuple[Settings | None, Settings]:
    if environments:
        return environments.ends.good, environments.ends.bad
    bad = planner.exact(question.bad)
    if question.good is None:
        return None, bad
    return planner.exact(question.good), bad


def _check_ends(planner: Planner, good: Settings | None, bad: Settings) -> None:
    if good is None:
        key = axis_to_stride(bad)
        if not is_ordered(key):
            raise UserError(f"{key} has no earlier values to try.", "Give the other end with --good.")
    elif planner.cell(good).id == planner.cell(bad).id:
        raise UserError("--good and --bad name the same settings.", "Give the versions on either side of the change.")


def _searcher_for(planner: Planner, evaluator: Evaluator, question: Question, bad: Settings) -> Searcher:
    follower = Follower(question.match, question.any_failure)
    runner = ProbeRunner(planner, evaluator, follower, bad)
    lines = Lines(Releases(planner.index), device=planner.cell(bad).axes["device"])
    return Searcher(runner, lines, question.confidence, least_at_ends=planner.matrix.options.repeat)


def _answer(searcher: Searcher, question: Question, environments: EnvironmentSearch | None) -> Bisection:
    if environments:
        boundaries = environments.boundaries(searcher)
    else:
        boundaries = _find_boundaries(searcher, question.good, question.bad)
    blamed = Blame(is_untried=any(boundary.key in AXES_THAT_MOVE_COMPANIONS for boundary in boundaries))
    if question.blame and _may_be_a_companion(boundaries):
        blamed = blame(searcher, boundaries[0])
    narrowed = []
    if question.commits and boundaries[0].is_answer and not blamed.culprits:
        at_fault = blamed.boundaries or boundaries
        of_packages = [boundary for boundary in at_fault if boundary.is_answer and _is_between_releases(boundary)]
        narrowed = [narrow(searcher, boundary, question.repository) for boundary in of_packages]
    return summarise(searcher.runner, _without_credentials(question), boundaries, blamed, narrowed)


def _is_between_releases(boundary: Boundary) -> bool:
    culprit = boundary.culprit
    return is_package(culprit.axis) and all(map(versions.try_parse, (culprit.good, culprit.bad)))


def _without_credentials(question: Question) -> Question:
    if not question.repository:
        return question
    return dataclasses.replace(question, repository=without_credentials(question.repository))


def _find_boundaries(searcher: Searcher, good: Settings | None, bad: Settings) -> list[Boundary]:
    if good is None:
        return [stride_back(searcher, bad)]
    return search_between(searcher, good, bad)


def _may_be_a_companion(boundaries: list[Boundary]) -> bool:
    """Whether the answer is one pair of neighbours whose locks differ in other packages too."""
    if len(boundaries) != 1:
        return False
    boundary = boundaries[0]
    return boundary.answer.outcome == "found" and boundary.key in AXES_THAT_MOVE_COMPANIONS
