"""Attempts that are forked from a process that has imported TensorFlow. Only a fresh process can fail a cell."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from tfmatrix.executors.base import Assignment
from tfmatrix.executors.fresh import FreshExecutor
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.observer import NotWarm
from tfmatrix.executors.warm_rules import is_asked_to_start_warm, is_expected_to_fail, is_safe_to_fork, why_fresh
from tfmatrix.model.attempt import Attempt
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import Cell
from tfmatrix.store.attempt_files import OUTPUT_FILE
from tfmatrix.util.files import write_atomic
from tfmatrix.watch.execution import Execution
from tfmatrix.watch.workspace import workspace
from tfmatrix.watch.zygote import Zygote

LOG_BYTES = 2**20


@dataclass
class _Family:
    """The cells of one environment, folder and set of variables, with the process that they are forked from."""

    cells_left: int
    zygote: Zygote | None = None
    was_started: bool = False
    stack: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    guard: threading.Lock = field(default_factory=threading.Lock)

    def count_off(self) -> None:
        """The process ends with the last of its cells."""
        with self.guard:
            self.cells_left -= 1
            if not self.cells_left:
                self.stack.close()


class WarmExecutor:
    """It makes one attempt of each cell that it `covers`, among those that it is given."""

    def __init__(self, fresh: FreshExecutor, cells: Sequence[Cell]) -> None:
        self._fresh = fresh
        self._context = fresh.context
        self._run = fresh.run
        self._plan = fresh.plan
        self._warm_scenarios: set[str] = set()
        if cells:
            self._choose_scenarios()
        self._families = self._families_by_cell(cells)

    def covers(self, cell: Cell) -> bool:
        return cell.id in self._families

    def start(self, cell: Cell, held: HeldEnvironment) -> Zygote | None:
        """The process that the cell is forked from, which is started if need be. None if it does not start."""
        family = self._families[cell.id]
        with family.guard:
            if not family.was_started:
                family.was_started = True
                # A fresh process says better what is wrong.
                with contextlib.suppress(CellError, OSError):
                    family.zygote = self._import_tensorflow(cell, held, family.stack)
            return family.zygote

    def make(self, assignment: Assignment) -> Attempt:
        warm = self._fork(assignment)
        if warm is None:
            return self._fresh.make(assignment)
        if warm.outcome.status in ("pass", "skip"):
            return warm
        # A warm start has only a short time to be quiet in, so its hang is no sign of a flaky script.
        if warm.outcome.status == "fail" and warm.ending != "hang":
            return self._confirm(warm, assignment)
        return self._fresh.make(assignment)

    def close(self) -> None:
        for family in self._families.values():
            family.stack.close()

    def _choose_scenarios(self) -> None:
        for scenario in self._plan.scenarios.values():
            if not is_asked_to_start_warm(self._plan, scenario):
                continue
            reason = why_fresh(self._plan, scenario, self._run.script_folder(scenario))
            if not reason:
                self._warm_scenarios.add(scenario.name)
            elif self._plan.matrix.options.warm:
                self._give_up(scenario.name, reason)

    def _families_by_cell(self, cells: Sequence[Cell]) -> dict[str, _Family]:
        groups: dict[Hashable, list[Cell]] = defaultdict(list)
        for cell in filter(self._may_fork, cells):
            folder = self._plan.scenarios[cell.scenario].folder
            groups[cell.environment, folder, *cell.variables.items()].append(cell)

        families = {}
        for group in groups.values():
            # A cell on its own would gain nothing, so it is forked only on request.
            if len(group) > 1 or self._plan.matrix.options.warm:
                family = _Family(cells_left=len(group))
                for cell in group:
                    families[cell.id] = family
        return families

    def _may_fork(self, cell: Cell) -> bool:
        if cell.scenario not in self._warm_scenarios:
            return False
        return is_safe_to_fork(cell) and not is_expected_to_fail(self._plan, cell)

    def _give_up(self, scenario: str, reason: str) -> None:
        self._warm_scenarios.discard(scenario)
        self._context.events.notice(f"{scenario} starts fresh, not warm, because {reason}.")

    def _import_tensorflow(self, cell: Cell, held: HeldEnvironment, stack: contextlib.ExitStack) -> Zygote:
        """A process for cells like this one to be forked from, until `stack` closes."""
        files = self._fresh.files
        space = stack.enter_context(workspace(self._context, held.backend))
        space.offer(files.listing(cell, held), files.data)
        scenario = self._plan.scenarios[cell.scenario]
        execution = Execution(space, held.environment, scenario, cell, self._plan.matrix.options)
        launch = execution.launch(serve=True)
        version = held.environment.check.tensorflow
        with self._context.events.activity(f"Importing TensorFlow {version}", announce=False):
            return Zygote(space, held.environment, launch, stack)

    def _fork(self, assignment: Assignment) -> Attempt | None:
        """None if the cell turns out to need a fresh process."""
        cell = assignment.cell
        try:
            if cell.scenario not in self._warm_scenarios:
                return None
            zygote = self.start(cell, assignment.held)
            if zygote is None:
                return None
            folder = self._run.begin_attempt(cell.id, assignment.number)
            return self._fresh.make_in(folder, assignment, zygote)
        except NotWarm as reason:
            self._give_up(cell.scenario, str(reason))
            return None
        finally:
            self._families[cell.id].count_off()

    def _confirm(self, warm: Attempt, assignment: Assignment) -> Attempt:
        """Repeat a failure in a fresh process. If that passes, the failure stays as a note and a log."""
        log = self._run.text(f"cells/{warm.cell}/{warm.number}", OUTPUT_FILE, LOG_BYTES)
        note = (
            f"A warm start gave {warm.outcome.kind} (see warm.log), and a fresh process passed."
            " --repeat shows whether it is flaky."
        )
        folder = self._run.begin_attempt(warm.cell, warm.number)
        attempt = self._fresh.make_in(folder, assignment, warm_note=note)
        if attempt.outcome.status == "pass":
            write_atomic(folder / "warm.log", log)
        return attempt
