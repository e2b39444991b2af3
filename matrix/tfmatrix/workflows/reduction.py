"""Starting `reduce` on what a user named. The reduction itself is in `reduce/`."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends.local_checks import can_confine_writes
from tfmatrix.backends.table import runs_on_the_host
from tfmatrix.bundle.opening import check_resumable
from tfmatrix.engine.environments import Environments
from tfmatrix.model.reduction import Reduction
from tfmatrix.runtime.context import Context
from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.flags import at_flag
from tfmatrix.workflows.inquiry import WhyQuestion, open_inquiry
from tfmatrix.workflows.reduce.driver import Order, reduce
from tfmatrix.workflows.request import Request
from tfmatrix.workflows.why.driver import Inquiry

DEFAULT_BUDGET = "30m"


class Unconfined(UserError):
    """Candidates could write anywhere that the user can, and the user has not agreed to that."""


@dataclass(frozen=True)
class ReduceQuestion:
    good: Settings
    bad: Settings
    """Either end is empty if it was not given."""
    to: Path | None = None
    budget: str | None = None
    unconfined: bool = False


@dataclass(frozen=True)
class FinishedReduction:
    answer: Reduction
    folder: Path


def run_reduce(context: Context, request: Request, question: ReduceQuestion, folder: Path | None) -> FinishedReduction:
    if not request.targets and not request.overrides.names_a_module:
        fix = "Name a script: tfmatrix reduce train.py --good 2.15 --bad 2.18 --to repro.py"
        raise UserError("There is nothing to reduce.", fix)
    budget = seconds_of(question.budget or DEFAULT_BUDGET)
    if question.to:
        _check_target(question.to, is_resumed=folder is not None and Run(folder).has_plan)
    with contextlib.ExitStack() as stack:
        inquiry = open_inquiry(context, request, WhyQuestion(question.good, question.bad, command="reduce"), stack)
        check_resumable(folder, inquiry.planner.matrix)
        if not question.unconfined:
            require_confinement(inquiry)
        run, answer = reduce(Order(inquiry, question.to, budget, layer_found_in(inquiry.earlier)), folder)
    return FinishedReduction(answer, run.folder)


def seconds_of(budget: str) -> float:
    with at_flag("--budget"):
        return units.parse_duration(budget)


def layer_found_in(earlier: Run | None) -> str:
    why = earlier.why() if earlier else None
    if why is None or why.where is None:
        return ""
    return why.where.layer or ""


def require_confinement(inquiry: Inquiry) -> None:
    if can_confine_writes():
        return
    plan = inquiry.planner.plan(inquiry.bad)
    with contextlib.closing(Environments(inquiry.planner.index, plan)) as environments:
        backends = [environments.backends.of(spec).name for spec in plan.environments.values()]
    if any(map(runs_on_the_host, backends)):
        problem = (
            "A candidate that has lost a line may delete the wrong folder, and nothing here can confine it:"
            " it would run outside a container, on a kernel without Landlock."
        )
        raise Unconfined(problem, "Use --backend docker, or accept that with --unconfined.")


def _check_target(to: Path, is_resumed: bool) -> None:
    if to.suffix != ".py":
        raise UserError(f"--to names a Python file, and {to} does not end in .py.", f"Did you mean {to}.py?")
    if os.path.lexists(to) and not is_resumed:
        raise UserError(f"{to} exists, and would be overwritten.", "Remove it, or name another file with --to.")
    if not os.access(to.parent, os.W_OK):
        raise UserError(f"Cannot write in {to.parent}.", "Name a file in a folder that exists with --to.")
