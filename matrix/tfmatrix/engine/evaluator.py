"""Brings a run's cells up to a number of attempts, records each, and tells the verdicts as they come."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Sequence

from tfmatrix.engine.comparisons import Comparer
from tfmatrix.engine.crossload import why_nothing_to_load
from tfmatrix.engine.environments import Environments
from tfmatrix.engine.pipeline import Pipeline, Prepared, Stages, Task
from tfmatrix.engine.prefetch import Prefetcher
from tfmatrix.engine.records import Records
from tfmatrix.engine.repairs import Repairs
from tfmatrix.engine.workers import Workers
from tfmatrix.executors.base import Assignment, Executor
from tfmatrix.executors.fresh import FreshExecutor
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.refusals import refuse_cell
from tfmatrix.executors.warm import WarmExecutor
from tfmatrix.judge.verdict import results_of
from tfmatrix.model.attempt import Attempt, Role
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.events import Finished
from tfmatrix.model.grid import Result
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.store.run import Run


class Evaluator:
    def __init__(self, environments: Environments, run: Run, plan: Plan, executor: Executor | None = None) -> None:
        """Without `executor`, the attempts that do not start warm run in fresh processes on this host."""
        self.context = environments.context
        self.environments = environments
        self.run = run
        self.plan = plan
        self._records = Records(run)
        self._broken: dict[str, CellError] = {}
        self._fresh = FreshExecutor(self.context, run, plan)
        self._executor: Executor = executor or self._fresh
        self._repairs = Repairs(self.context, run, self._fresh.sharing)
        self.prefetcher = Prefetcher(environments)

    def run_plan(self) -> None:
        repeat = self.plan.matrix.options.repeat
        self.evaluate([cell for cell in self.plan.cells if not cell.loads_from], repeat, may_fork=True)
        if self.plan.is_a_crossload:
            self.evaluate([cell for cell in self.plan.cells if cell.loads_from], repeat)
        self.compare()

    def evaluate(self, cells: Sequence[Cell], repeat: int, may_fork: bool = False) -> None:
        """Bring each cell up to `repeat` attempts. Raises Cancelled if the run is interrupted."""
        unfinished = []
        for cell in cells:
            if cell.skip or not self._records.missing(cell, repeat):
                self._announce(cell)
            else:
                unfinished.append(cell)

        forkable = []
        if may_fork:
            forkable = unfinished
        with contextlib.closing(WarmExecutor(self._fresh, forkable)) as warm:
            stages = Stages(
                prepare=functools.partial(self._prepare, warm),
                tasks=functools.partial(self._tasks, warm, repeat),
                keep=self._records.add,
                announce=self._announce,
            )
            groups = self._in_running_order(unfinished, warm)
            Pipeline(groups, stages, Workers(self.plan), self.context.stop).run()

    def again(self, cell: Cell, role: Role) -> Attempt:
        """One more attempt, made in the caller's thread."""
        with contextlib.ExitStack() as hold:
            prepared = self._hold_environment(cell.environment, hold)
            number = self._records.next_number(cell)
            if isinstance(prepared, CellError):
                attempt = self._refuse(cell, number, role, prepared)
            else:
                attempt = self._make(self._executor, Assignment(cell, prepared, number, role))
        self._records.add(cell, attempt)
        return attempt

    def forget_host_faults(self, cell: Cell) -> None:
        """Drop the attempts that the host or a build prevented, as a resumed run does, so that they are made again."""
        self._records.reload(cell)
        self._broken.pop(cell.environment, None)

    @property
    def comparer(self) -> Comparer:
        return Comparer(self.plan, self.run, self.records, self.again)

    def compare(self) -> None:
        for cell, comparison in self.comparer.comparisons(self.plan.cells):
            self.run.save_comparison(cell.id, comparison)
            if comparison.outcomes or cell.loads_from:
                self._announce(cell)

    def records(self, cell: Cell) -> list[Attempt]:
        return self._records.of(cell)

    def results(self, cell: Cell) -> list[Result]:
        return results_of(self.plan, cell, self.records(cell), self.run.comparison(cell.id))

    def close(self) -> None:
        self.prefetcher.close()
        self._executor.close()

    def _announce(self, cell: Cell) -> None:
        for result in self.results(cell):
            awaits_its_comparison = bool(cell.loads_from and result.attempts) and result.kind == Kind.NOT_RUN
            if not awaits_its_comparison:
                self.context.events.emit(Finished(result))

    def _in_running_order(self, cells: Sequence[Cell], warm: WarmExecutor) -> dict[str, list[Cell]]:
        """The cells of each environment."""

        def warm_variables(cell: Cell) -> tuple[str, ...]:
            if warm.covers(cell):
                return tuple(cell.variables.values())
            return ()

        groups: dict[str, list[Cell]] = defaultdict(list)
        for cell in cells:
            groups[cell.environment].append(cell)
        # Cells that are forked from one process run together, so that few such processes live at once.
        for group in groups.values():
            group.sort(key=warm_variables)
        # Environments that are built go first, before the others can push them out of the cache.
        keys = list(groups)
        if len(keys) > 1:
            keys.sort(key=self._needs_building)
        return {key: groups[key] for key in keys}

    def _needs_building(self, key: str) -> bool:
        try:
            return not self.environments.is_built(self.plan.environments[key])
        except CellError:
            return True

    def _prepare(self, warm: WarmExecutor, cells: Sequence[Cell], hold: contextlib.ExitStack) -> Prepared:
        warm_cells = [cell for cell in cells if warm.covers(cell)]
        # A build takes a share of the host, so that it never runs beside a timed attempt.
        with self._fresh.sharing.take():
            prepared = self._hold_environment(cells[0].environment, hold)
            if warm_cells and isinstance(prepared, HeldEnvironment):
                warm.start(warm_cells[0], prepared)
        return prepared

    def _hold_environment(self, key: str, hold: contextlib.ExitStack) -> Prepared:
        """An environment that fails to build is not tried again in this run."""
        if key not in self._broken:
            try:
                return self.environments.prepare(key, self.plan.environments[key], hold, self.run)
            except CellError as error:
                self._broken[key] = error
            except OSError as error:
                self._broken[key] = CellError(Kind.HOST, f"The host failed while building: {error}.")
        return self._broken[key]

    def _tasks(self, warm: WarmExecutor, repeat: int, cell: Cell, prepared: Prepared) -> list[Task]:
        """A task for each attempt that the cell lacks. Without an environment, it is refused at once and has none."""
        first = self._records.next_number(cell)
        if cell.loads_from and (reason := why_nothing_to_load(self.run, cell)):
            prepared = CellError(Kind.NOT_RUN, reason)
        if isinstance(prepared, CellError):
            self._records.add(cell, self._refuse(cell, first, "verdict", prepared))
            return []
        if warm.covers(cell):
            return [functools.partial(self._make, warm, Assignment(cell, prepared, first))]
        numbers = range(first, first + self._records.missing(cell, repeat))
        return [functools.partial(self._make, self._executor, Assignment(cell, prepared, n)) for n in numbers]

    def _make(self, executor: Executor, assignment: Assignment) -> Attempt:
        """The record is saved in the thread that made the attempt, so that an interruption cannot come between."""
        attempt = self._repairs.make(assignment, executor.make, make_again=self._executor.make)
        self.run.save_attempt(attempt)
        return attempt

    def _refuse(self, cell: Cell, number: int, role: Role, error: CellError) -> Attempt:
        attempt = refuse_cell(cell, number, role, error, self.run.begin_attempt(cell.id, number))
        self.run.save_attempt(attempt)
        return attempt
