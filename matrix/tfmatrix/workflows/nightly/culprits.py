"""`nightly --bisect`: from a cell's last pass to tonight, within a budget."""

import dataclasses
import re
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from tfmatrix.model.bisection import Culprit, Question
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.grid import Result
from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Axes
from tfmatrix.model.news import Entry, News
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.selectors import is_package, is_versioned
from tfmatrix.report.commands import Commands
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import Cancelled, UserError
from tfmatrix.workflows.bisect import driver
from tfmatrix.workflows.bisect.companions import Move, Moves, bad_versions, changed_companions, good_versions
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.budget import SECONDS_TO_NOTICE, until
from tfmatrix.workflows.triage.driver import TRIAGE_PAGE, Errand, triage
from tfmatrix.workflows.why.driver import Inquiry


@dataclass(frozen=True)
class Case:
    """A new failure, beside the same cell's last pass."""

    result: Result
    news: News
    last_pass: Entry
    good_lock: Lock
    bad_lock: Lock

    def moves(self) -> Moves:
        """What moved. Packages that a new TensorFlow brought along are left to the bisection's own blame."""
        moves = self._moved_axes()
        is_dated_by_tensorflow = self.result.axes.get("as_of", "release") == "release"
        if "tensorflow" in moves and is_dated_by_tensorflow:
            return moves
        return moves | self._moved_companions()

    @property
    def _named_axes(self) -> list[str]:
        """Those that the matrix names, which leaves out such axes as a default Python."""
        return list(lasting_axes(self.result.axes, self.result.follows))

    def _moved_axes(self) -> Moves:
        moves = {}
        for key in filter(is_versioned, self._named_axes):
            tonight = self.result.axes[key]
            before = self.last_pass.axes.get(key, tonight)
            if before != tonight:
                moves[key] = Move(before, tonight)
        return moves

    def _moved_companions(self) -> Moves:
        """A package that is also an axis keeps the spelling that the matrix gives it."""
        spellings = {str(canonicalize_name(key)): key for key in self._named_axes if is_package(key)}
        moves = changed_companions(self.good_lock, self.bad_lock, held={})
        return {spellings.get(name, name): move for name, move in moves.items()}


@dataclass(frozen=True)
class _Attribution:
    remark: str
    culprits: tuple[Culprit, ...] = ()


def find_culprits(
    context: Context, plan: Plan, cases: Sequence[Case], folder: Path, budget: float, triages: bool = False
) -> dict[str, News]:
    """The cases' news, with what was found. With `triages`, each bisection is one stage of a whole triage."""
    groups = alike(cases)
    deadline = time.monotonic() + budget
    news = {}
    for number, group in enumerate(groups, start=1):
        if triages and group[0].moves():
            share = (deadline - time.monotonic()) / (len(groups) - number + 1)
            found = _triage(context, plan, group[0], folder / str(number), share)
        else:
            with until(context, deadline) as limited:
                found = _bisect(limited, plan, group[0], folder / str(number))
        context.stop.check()
        for case in group:
            news[case.result.id] = dataclasses.replace(case.news, culprits=found.culprits, bisection=found.remark)
    return news


def alike(cases: Sequence[Case]) -> list[list[Case]]:
    """Cells that fail alike after the same changes share one bisection. The largest group gets the budget first."""
    groups: dict[Hashable, list[Case]] = defaultdict(list)
    for case in cases:
        moves = tuple(case.moves().items())
        groups[case.result.scenario, case.result.signature, moves].append(case)
    return sorted(groups.values(), key=len, reverse=True)


def _bisect(context: Context, plan: Plan, case: Case, out: Path) -> _Attribution:
    if not case.moves():
        return _Attribution("No version changed, so there is nothing to bisect.")
    planner, question = _question_on(context, plan, case)
    try:
        context.stop.sleep(SECONDS_TO_NOTICE)
        _, answer = driver.bisect(planner, question, out)
    except Cancelled:
        command = Commands(dataclasses.replace(plan, matrix=planner.matrix), *planner.scenarios).bisect(question)
        return _Attribution(f"--budget ran out. By hand: {command}")
    except (UserError, CellError) as error:
        return _Attribution(f"It could not be bisected: {error}")
    remark = f"See {out / 'bisect.txt'}"
    if answer.outcome == "inconclusive" and answer.notes:
        remark = f"No answer: {answer.notes[0]} {remark}"
    if answer.companions_untried:
        remark = f"Other packages change with it, and were not tried one by one. {remark}"
    return _Attribution(remark, answer.culprits)


def _triage(context: Context, plan: Plan, case: Case, out: Path, budget: float) -> _Attribution:
    planner, question = _question_on(context, plan, case)
    assert question.good is not None
    try:
        inquiry = Inquiry(planner, planner.exact(question.good), planner.exact(question.bad))
        answer = triage(Errand(inquiry, question, budget), out)
    except (UserError, CellError) as error:
        return _Attribution(f"It could not be triaged: {error}")
    culprits = answer.bisection.culprits if answer.bisection else ()
    return _Attribution(f"See {out / TRIAGE_PAGE}", culprits)


def _question_on(context: Context, plan: Plan, case: Case) -> tuple[Planner, Question]:
    moves = case.moves()
    cell = next(cell for cell in plan.cells if cell.id == case.result.cell)
    held = _held_axes(cell, moves)
    question = Question(good_versions(moves), bad_versions(moves), _match_for(case.result), held=held)
    return _planner_for(context, plan, cell, held), question


def _held_axes(cell: Cell, moves: Moves) -> Axes:
    named = lasting_axes(cell.axes, cell.follows)
    return {key: (cell.axes[key],) for key in named if key not in moves}


def _match_for(result: Result) -> str | None:
    """One test of a suite is followed by its name."""
    if result.id == result.cell:
        return None
    return re.escape(result.scenario)


def _planner_for(context: Context, plan: Plan, cell: Cell, held: Axes) -> Planner:
    options = dataclasses.replace(plan.matrix.options, repeat=1)
    matrix = dataclasses.replace(plan.matrix, axes=held, options=options)
    scenarios = {cell.scenario: plan.scenarios[cell.scenario]}
    return Planner(matrix, Index(context), plan.host, scenarios)
