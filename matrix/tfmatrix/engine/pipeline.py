"""Builds environments and runs cells side by side, so that the first verdict never waits for the last build."""

import concurrent.futures
import contextlib
import queue
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from tfmatrix.engine.workers import Workers
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.model.attempt import Attempt
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import Cell
from tfmatrix.runtime.stop import POLL_SECONDS, Stop

GRACE_SECONDS = 30
"""After an interruption, the work in progress has this long to end its processes."""

Prepared = HeldEnvironment | CellError
Task = Callable[[], Attempt]


@dataclass(frozen=True)
class Stages:
    """What the pipeline calls. Only `prepare` and the tasks run in other threads."""

    prepare: Callable[[Sequence[Cell], contextlib.ExitStack], Prepared]
    """Gives the cells their environment, and holds it until the stack closes."""
    tasks: Callable[[Cell, Prepared], list[Task]]
    keep: Callable[[Cell, Attempt], None]
    announce: Callable[[Cell], None]
    """It is called once for each cell, after its last attempt."""


class Pipeline:
    def __init__(self, groups: dict[str, list[Cell]], stages: Stages, workers: Workers, stop: Stop) -> None:
        """`groups` has the cells of each environment, in the order in which to build and run them."""
        self._groups = groups
        self._stages = stages
        self._workers = workers
        self._stop = stop
        self._unbuilt = deque(groups)
        self._holds: dict[str, contextlib.ExitStack] = {}
        self._building: dict[Future[Prepared], str] = {}
        self._running: dict[Future[Attempt], Cell] = {}
        self._ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._left_in_cell: Counter[str] = Counter()
        self._left_in_environment: Counter[str] = Counter()

    def run(self) -> None:
        try:
            while self._unbuilt or self._building or self._running:
                self._start_builds()
                self._stop.check()
                self._take_ended_work()
        except BaseException:
            self._stop.set()
            raise
        finally:
            self._wind_down()

    def _start_builds(self) -> None:
        while self._unbuilt and len(self._holds) < self._workers.most_environments:
            key = self._unbuilt.popleft()
            self._holds[key] = contextlib.ExitStack()
            build = self._workers.builders.submit(self._stages.prepare, self._groups[key], self._holds[key])
            self._building[build] = key
            build.add_done_callback(self._ended.put)

    def _take_ended_work(self) -> None:
        try:
            ended = self._ended.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return
        if ended in self._building:
            self._after_build(self._building.pop(ended), ended.result())
        else:
            self._after_attempt(self._running.pop(ended), ended.result())

    def _after_build(self, key: str, prepared: Prepared) -> None:
        cells = self._groups[key]
        for cell in cells:
            for task in self._stages.tasks(cell, prepared):
                self._start_attempt(cell, task)
        for cell in cells:
            self._announce_if_finished(cell)
        self._release_if_unused(key)

    def _start_attempt(self, cell: Cell, task: Task) -> None:
        attempt = self._workers.for_cell(cell).submit(task)
        self._running[attempt] = cell
        self._left_in_cell[cell.id] += 1
        self._left_in_environment[cell.environment] += 1
        attempt.add_done_callback(self._ended.put)

    def _after_attempt(self, cell: Cell, attempt: Attempt) -> None:
        self._stages.keep(cell, attempt)
        self._left_in_cell[cell.id] -= 1
        self._left_in_environment[cell.environment] -= 1
        self._announce_if_finished(cell)
        self._release_if_unused(cell.environment)

    def _announce_if_finished(self, cell: Cell) -> None:
        if not self._left_in_cell[cell.id]:
            self._stages.announce(cell)

    def _release_if_unused(self, key: str) -> None:
        if not self._left_in_environment[key]:
            self._holds.pop(key).close()

    def _wind_down(self) -> None:
        self._workers.cancel_waiting_work()
        unfinished: list[Future[Any]] = [*self._building, *self._running]
        in_progress = [future for future in unfinished if not future.cancelled()]
        concurrent.futures.wait(in_progress, GRACE_SECONDS)
        for hold in self._holds.values():
            hold.close()
