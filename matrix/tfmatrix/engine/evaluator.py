"""Prepares environments and runs cells as a pipeline, so that the first verdict never waits for the last build."""

import concurrent.futures
import contextlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from tfmatrix.engine.attempts import Attempts
from tfmatrix.engine.comparisons import Comparer
from tfmatrix.engine.environments import Environments, Ready
from tfmatrix.engine.turns import Turns
from tfmatrix.errors import Cancelled, CellError
from tfmatrix.files import remove_tree
from tfmatrix.judge.verdict import results_of
from tfmatrix.model.attempt import Attempt, Role
from tfmatrix.model.events import Finished
from tfmatrix.model.grid import Result
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.store import Run

BUILDERS = 2
MEMORY_FOR_A_CELL = 2 * 2**30
WORTH_RETRYING = ("lock", "build", "host", "not-run")
GRACE_SECONDS = 30


def default_jobs(host: Host) -> int:
    return max(1, min(host.cores, host.memory // MEMORY_FOR_A_CELL, 8))


class Evaluator:
    def __init__(self, environments: Environments, run: Run, plan: Plan) -> None:
        self.context = environments.context
        self.environments = environments
        self.run = run
        self.plan = plan
        self.turns = Turns(self.context)
        self.attempts = Attempts(self.context, run, plan, self.turns)
        self._ready: dict[str, Ready | CellError] = {}
        self._records: dict[str, list[Attempt]] = {}

    def records(self, cell: Cell) -> list[Attempt]:
        """A cell's stored attempts. Those that the host or a build prevented are dropped, to be made again."""
        if cell.id not in self._records:
            stored = self.run.attempts(cell.id)
            for attempt in stored:
                if attempt.outcome.kind in WORTH_RETRYING:
                    remove_tree(self.run.attempt_folder(cell.id, attempt.number))
            self._records[cell.id] = [attempt for attempt in stored if attempt.outcome.kind not in WORTH_RETRYING]
        return self._records[cell.id]

    def results(self, cell: Cell) -> list[Result]:
        return results_of(self.plan, cell, self.records(cell), self.run.comparison(cell.id))

    def evaluate(self, cells: Sequence[Cell], repeat: int) -> None:
        """Bring each cell up to `repeat` attempts. Raises Cancelled if the run is interrupted."""
        waiting: dict[str, list[Cell]] = defaultdict(list)
        for cell in cells:
            if cell.skip or not self._missing(cell, repeat):
                self._announce(cell)
            else:
                waiting[cell.environment].append(cell)
        jobs = self.plan.matrix.options.jobs or default_jobs(self.plan.host)
        sizes = {"": jobs, **Counter(card.model for card in self.plan.host.cards)}
        pools = {model: ThreadPoolExecutor(size) for model, size in sizes.items()}
        builders = ThreadPoolExecutor(min(BUILDERS, jobs))
        building = {builders.submit(self.ready, key): key for key in waiting}
        running: dict[Future[Attempt], Cell] = {}
        left: Counter[str] = Counter()
        try:
            while building or running:
                futures: list[Future[Any]] = [*building, *running]
                done, _ = concurrent.futures.wait(futures, 0.2, "FIRST_COMPLETED")
                self.context.check()
                for prepared in done & building.keys():
                    for cell in waiting[building.pop(prepared)]:
                        for future in self._start(cell, prepared.result(), repeat, pools):
                            running[future] = cell
                            left[cell.id] += 1
                        if not left[cell.id]:
                            self._announce(cell)
                for finished in done & running.keys():
                    cell = running.pop(finished)
                    self._keep(cell, finished.result())
                    left[cell.id] -= 1
                    if not left[cell.id]:
                        self._announce(cell)
        except BaseException:
            self.context.stop.set()
            raise
        finally:
            for pool in (builders, *pools.values()):
                pool.shutdown(wait=False, cancel_futures=True)
            futures = [*building, *running]
            concurrent.futures.wait([future for future in futures if not future.cancelled()], GRACE_SECONDS)

    def _missing(self, cell: Cell, repeat: int) -> int:
        counted = [attempt for attempt in self.records(cell) if attempt.role == "verdict"]
        return 0 if any(attempt.ending == "not-started" for attempt in counted) else max(0, repeat - len(counted))

    def _next_number(self, cell: Cell) -> int:
        return max((attempt.number for attempt in self.records(cell)), default=0) + 1

    def _start(
        self, cell: Cell, ready: Ready | CellError, repeat: int, pools: dict[str, ThreadPoolExecutor]
    ) -> list[Future[Attempt]]:
        first = self._next_number(cell)
        if isinstance(ready, CellError):
            self._keep(cell, self.attempts.refuse(cell, first, ready))
            return []
        pool = pools.get(cell.axes.get("gpu", ""), pools[""])
        return [pool.submit(self.attempts.make, cell, ready, first + n) for n in range(self._missing(cell, repeat))]

    def _keep(self, cell: Cell, attempt: Attempt) -> None:
        self.records(cell).append(attempt)
        self.records(cell).sort(key=lambda each: each.number)

    def _announce(self, cell: Cell) -> None:
        for result in self.results(cell):
            self.context.emit(Finished(result))

    def ready(self, key: str) -> Ready | CellError:
        if key not in self._ready:
            try:
                with self.turns.take():
                    self._ready[key] = self.environments.prepare(key, self.plan.environments[key], self.run)
            except CellError as error:
                self._ready[key] = error
            except OSError as error:
                self._ready[key] = CellError("host", f"The host failed while building: {error}.")
        return self._ready[key]

    def again(self, cell: Cell, role: Role) -> Attempt:
        ready, number = self.ready(cell.environment), self._next_number(cell)
        if isinstance(ready, CellError):
            attempt = self.attempts.refuse(cell, number, ready, role=role)
        else:
            attempt = self.attempts.make(cell, ready, number, role)
        self._keep(cell, attempt)
        return attempt

    @property
    def comparer(self) -> Comparer:
        return Comparer(self.plan, self.run, self.records, self.again)

    def run_plan(self) -> None:
        with contextlib.suppress(Cancelled):
            self.evaluate(self.plan.cells, self.plan.matrix.options.repeat)
            for cell, comparison in self.comparer.comparisons(self.plan.cells):
                self.run.save_comparison(cell.id, comparison)
                if comparison.outcomes:
                    self._announce(cell)
