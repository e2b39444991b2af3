"""Prepares environments and runs cells as a pipeline, so that the first verdict never waits for the last build."""

import concurrent.futures
import contextlib
import functools
import queue
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from tfmatrix.engine.comparisons import Comparer
from tfmatrix.engine.environments import BUILDERS, Environments
from tfmatrix.executors.attempts import Attempts
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.host_sharing import HostSharing
from tfmatrix.executors.slurm import MOST_JOBS, Submitter
from tfmatrix.executors.warm import WarmStarts
from tfmatrix.judge.verdict import results_of
from tfmatrix.model.attempt import Attempt, Role
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.events import Finished
from tfmatrix.model.grid import Result
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.store.run import Run
from tfmatrix.util.files import remove_tree

T = TypeVar("T")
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
        self.turns = HostSharing(self.context)
        self.attempts = Attempts(self.context, run, plan, self.turns)
        self.submitter = Submitter(self.attempts, plan) if plan.matrix.submit else None
        self._make: Callable[[Cell, HeldEnvironment, int, Role], Attempt] = (self.submitter or self.attempts).make
        self._broken: dict[str, CellError] = {}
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

    def evaluate(self, cells: Sequence[Cell], repeat: int, may_fork: bool = False) -> None:
        """Bring each cell up to `repeat` attempts. Raises Cancelled if the run is interrupted."""
        waiting: dict[str, list[Cell]] = defaultdict(list)
        for cell in cells:
            if cell.skip or not self._missing(cell, repeat):
                self._announce(cell)
            else:
                waiting[cell.environment].append(cell)
        to_run = [cell for group in waiting.values() for cell in group]
        with contextlib.closing(WarmStarts(self.attempts, self.plan, to_run if may_fork else ())) as warm:
            for group in waiting.values():  # so that few warm processes live at once
                group.sort(key=lambda cell: tuple(cell.variables.values()) if warm.covers(cell) else ())
            self._pipeline(waiting, repeat, warm)

    def _pipeline(self, waiting: dict[str, list[Cell]], repeat: int, warm: WarmStarts) -> None:
        jobs = self.plan.matrix.options.jobs or (MOST_JOBS if self.submitter else default_jobs(self.plan.host))
        sizes = {"": jobs, **Counter(card.model for card in self.plan.host.cards if not self.submitter)}
        pools = {model: ThreadPoolExecutor(size) for model, size in sizes.items()}
        builders = ThreadPoolExecutor(BUILDERS + 1 if jobs > 1 else 1)  # one more locks, ahead of its turn to build
        # Those that are built go first, before the others can push them out of the cache.
        unbuilt = deque(sorted(waiting, key=lambda key: len(waiting) > 1 and not self._is_built(key)))
        building: dict[Future[HeldEnvironment | CellError], str] = {}
        running: dict[Future[Attempt], Cell] = {}
        holds: dict[str, contextlib.ExitStack] = {}
        left: Counter[str] = Counter()  # the unfinished attempts of each cell, and of each environment
        ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()

        def watched(future: Future[T]) -> Future[T]:
            future.add_done_callback(ended.put)
            return future

        try:
            while unbuilt or building or running:
                while unbuilt and len(holds) < sum(sizes.values()) + BUILDERS:  # each one held takes disk
                    holds[key := unbuilt.popleft()] = contextlib.ExitStack()
                    building[watched(builders.submit(self._prepare, waiting[key], holds[key], warm))] = key
                self.context.stop.check()
                try:
                    done = ended.get(timeout=0.2)
                except queue.Empty:
                    continue
                if done in building:
                    key = building.pop(done)
                    for cell in (touched := waiting[key]):
                        pool = pools.get(cell.axes.get("gpu", ""), pools[""])
                        for work in self._work(cell, done.result(), repeat, warm):
                            running[watched(pool.submit(work))] = cell
                            left.update((cell.id, key))
                else:
                    self._keep(cell := running.pop(done), done.result())
                    key, touched = cell.environment, [cell]
                    left.subtract((cell.id, key))
                for cell in touched:
                    if not left[cell.id]:
                        self._announce(cell)
                if not left[key]:
                    holds.pop(key).close()
        except BaseException:
            self.context.stop.set()
            raise
        finally:
            for pool in (builders, *pools.values()):
                pool.shutdown(wait=False, cancel_futures=True)
            futures: list[Future[Any]] = [*building, *running]
            concurrent.futures.wait([future for future in futures if not future.cancelled()], GRACE_SECONDS)
            for hold in holds.values():
                hold.close()

    def _is_built(self, key: str) -> bool:
        with contextlib.suppress(CellError):
            return self.environments.is_built(self.plan.environments[key])
        return False

    def _missing(self, cell: Cell, repeat: int) -> int:
        counted = [attempt for attempt in self.records(cell) if attempt.role == "verdict"]
        return 0 if any(attempt.ending == "not-started" for attempt in counted) else max(0, repeat - len(counted))

    def _next_number(self, cell: Cell) -> int:
        return max((attempt.number for attempt in self.records(cell)), default=0) + 1

    def _work(
        self, cell: Cell, ready: HeldEnvironment | CellError, repeat: int, warm: WarmStarts
    ) -> Iterator[Callable[[], Attempt]]:
        first = self._next_number(cell)
        if isinstance(ready, CellError):
            self._keep(cell, self.attempts.refuse(cell, first, ready))
        elif warm.covers(cell):
            yield functools.partial(warm.make, cell, ready, first)
        else:
            for number in range(first, first + self._missing(cell, repeat)):
                yield functools.partial(self._make, cell, ready, number, "verdict")

    def _keep(self, cell: Cell, attempt: Attempt) -> None:
        self.records(cell).append(attempt)
        self.records(cell).sort(key=lambda each: each.number)

    def _announce(self, cell: Cell) -> None:
        for result in self.results(cell):
            self.context.events.emit(Finished(result))

    def _prepare(
        self, cells: Sequence[Cell], hold: contextlib.ExitStack, warm: WarmStarts
    ) -> HeldEnvironment | CellError:
        with self.turns.take():
            ready = self._ready(cells[0].environment, hold)
            if isinstance(ready, HeldEnvironment) and (first := next(filter(warm.covers, cells), None)):
                warm.start(first, ready)
        return ready

    def _ready(self, key: str, hold: contextlib.ExitStack) -> HeldEnvironment | CellError:
        if key not in self._broken:
            try:
                return self.environments.prepare(key, self.plan.environments[key], hold, self.run)
            except CellError as error:
                self._broken[key] = error
            except OSError as error:
                self._broken[key] = CellError("host", f"The host failed while building: {error}.")
        return self._broken[key]

    def again(self, cell: Cell, role: Role) -> Attempt:
        with contextlib.ExitStack() as hold:
            ready, number = self._ready(cell.environment, hold), self._next_number(cell)
            if isinstance(ready, CellError):
                attempt = self.attempts.refuse(cell, number, ready, role=role)
            else:
                attempt = self._make(cell, ready, number, role)
        self._keep(cell, attempt)
        return attempt

    @property
    def comparer(self) -> Comparer:
        return Comparer(self.plan, self.run, self.records, self.again)

    def compare(self) -> None:
        for cell, comparison in self.comparer.comparisons(self.plan.cells):
            self.run.save_comparison(cell.id, comparison)
            if comparison.outcomes:
                self._announce(cell)

    def run_plan(self) -> None:
        self.evaluate(self.plan.cells, self.plan.matrix.options.repeat, may_fork=True)
        self.compare()

    def close(self) -> None:
        if self.submitter:
            self.submitter.cancel()
