"""Starting `triage` on what a user named. Its stages are in `triage/`."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.opening import check_resumable
from tfmatrix.model.bisection import Question
from tfmatrix.model.triage import Triage
from tfmatrix.runtime.context import Context
from tfmatrix.sources import git
from tfmatrix.store.names import new_folder
from tfmatrix.store.run import MARK, Run
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.inquiry import WhyQuestion, open_inquiry
from tfmatrix.workflows.reduction import require_confinement, seconds_of
from tfmatrix.workflows.request import Request
from tfmatrix.workflows.resuming import how_to_resume
from tfmatrix.workflows.triage.driver import Errand, triage

DEFAULT_BUDGET = "2h"


@dataclass(frozen=True)
class TriageQuestion:
    good: Settings
    bad: Settings
    """Either end is empty if it was not given."""
    budget: str | None = None
    repository: str | None = None
    unconfined: bool = False


@dataclass(frozen=True)
class FinishedTriage:
    answer: Triage
    folder: Path


def run_triage(
    context: Context, request: Request, question: TriageQuestion, out: str | os.PathLike[str] | None, resume: bool
) -> FinishedTriage:
    if not request.targets and not request.overrides.names_a_module:
        raise UserError("There is nothing to triage.", "Name a script: tfmatrix triage train.py --bad 2.18")
    budget = seconds_of(question.budget or DEFAULT_BUDGET)
    _check_folder(out, resume)
    git.check_location(context, question.repository)
    with contextlib.ExitStack() as stack:
        inquiry = open_inquiry(context, request, WhyQuestion(question.good, question.bad, command="triage"), stack)
        if not question.unconfined:
            require_confinement(inquiry)
        folder = Path(out) if out else new_folder(f"triage-{inquiry.planner.cell(inquiry.bad).scenario}")
        check_resumable(folder / "failure", inquiry.planner.matrix)
        _mark(folder)
        context.events.notice(how_to_resume(folder))
        ends = Question(inquiry.good, inquiry.bad, repository=question.repository)
        if inquiry.first_planner:
            ends = Question(question.good or None, question.bad, repository=question.repository)
        answer = triage(Errand(inquiry, ends, budget, question.unconfined), folder)
    return FinishedTriage(answer, folder)


def _check_folder(out: str | os.PathLike[str] | None, resume: bool) -> None:
    if not out:
        if resume:
            raise UserError("--resume needs the triage's folder.", "Add --out FOLDER.")
        return
    folder = Path(out)
    if Run(folder / "failure").has_plan:
        if not resume:
            raise UserError(f"{out} already holds a triage.", "Add --resume to finish it, or name another folder.")
    elif folder.is_file() or any(path.name not in (MARK, "failure") for path in folder.glob("*")):
        raise UserError(f"{out} is not an empty folder.", "Name a new or empty one with --out.")


def _mark(folder: Path) -> None:
    """A project's copy then leaves the folder out."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARK).touch()
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}.", "Name another --out.") from None
