"""What a report reads from the run's folder for one result. A run that holds only its grid has none of it."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.model.attempt import Attempt
from tfmatrix.model.grid import Result
from tfmatrix.model.lock import Lock
from tfmatrix.model.news import Difference
from tfmatrix.model.why import LayerDifference
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError

ABSENT = "absent"
MOST_LOCKS_COMPARED = 8

EnvironmentId = tuple[str, str]
"""A run's folder and an environment's key. In a merged grid, two runs may have different locks under one key."""


class RunDetails:
    def __init__(self, run: Run, results: Sequence[Result], source: str = "") -> None:
        self.source = source or str(run.folder)
        """How commands name the run."""
        self._run = run
        self._is_open_to_why = functools.cache(is_open_to_why)
        self._locks: dict[EnvironmentId, Lock | None] = {}
        self._by_run_and_cell: dict[tuple[str, str], Result] = {}
        self._passes: dict[str, dict[EnvironmentId, Result]] = defaultdict(dict)
        """For each scenario, its first pass in each environment."""
        for result in results:
            cell = result.cell or result.id
            self._by_run_and_cell[result.run, cell] = result
            if result.status == "pass":
                self._passes[result.scenario].setdefault(_environment_of(result), result)

    def run_of(self, result: Result) -> Run:
        if result.run:
            return Run(Path(result.run))
        return self._run

    @property
    def layers(self) -> tuple[LayerDifference, ...]:
        """The differences that `why` found, if the run is its."""
        answer = self._run.why()
        if answer is None:
            return ()
        return answer.layers

    def can_be_asked_why(self, result: Result) -> bool:
        """A bundle's reader has the zip, and no folder."""
        is_named_by_its_folder = bool(result.run) or self.source == str(self._run.folder)
        return is_named_by_its_folder and self._is_open_to_why(self.run_of(result).folder)

    def log(self, result: Result, limit: int) -> str:
        return self.run_of(result).text(result.folder, "output.log", limit)

    def end_of_output(self, result: Result, limit: int) -> str:
        """The end of what pytest said of this test, or else of the log."""
        if result.detail:
            return result.detail[-limit:]
        return self.log(result, limit)

    def stacks(self, result: Result, limit: int) -> str:
        return self.run_of(result).text(result.folder, "stacks.txt", limit, from_end=False)

    def attempt(self, result: Result) -> Attempt | None:
        """The attempt that shows this verdict. Its folder is `cells/CELL/NUMBER`, or lies inside that."""
        parts = Path(result.folder).parts
        if len(parts) < 3:
            return None
        _, cell, number = parts[:3]
        try:
            attempts = self.run_of(result).attempts(cell)
        except UserError:
            return None
        for attempt in attempts:
            if str(attempt.number) == number:
                return attempt
        return None

    def lock(self, result: Result) -> Lock | None:
        environment = _environment_of(result)
        if environment not in self._locks:
            self._locks[environment] = self._read_lock(result)
        return self._locks[environment]

    def _read_lock(self, result: Result) -> Lock | None:
        try:
            return self.run_of(result).lock(result.environment)
        except UserError:
            return None

    def nearest_pass(self, result: Result) -> Result | None:
        """A pass in the same environment; or else the one whose axes differ least, and then whose lock does."""
        passes = self._passes[result.scenario]
        if not passes:
            return None
        environment = _environment_of(result)
        if environment in passes:
            return passes[environment]
        distances = {other.id: _axis_distance(result, other) for other in passes.values()}
        least = min(distances.values())
        nearest = [other for other in passes.values() if distances[other.id] == least]
        return min(nearest[:MOST_LOCKS_COMPARED], key=lambda other: len(self.lock_difference(result, other)))

    def reference(self, result: Result) -> Result | None:
        """The cell whose loss is drawn beside this one's."""
        reference = self._by_run_and_cell.get((result.run, result.reference))
        if reference is None and result.failed:
            return self.nearest_pass(result)
        return reference

    def lock_difference(self, result: Result, other: Result) -> list[Difference]:
        """Each package that differs, with its version in `other` as before, and in `result` as after."""
        old = self.lock(other)
        new = self.lock(result)
        if old is None or new is None:
            return []
        return lock_difference(old, new)


def is_open_to_why(folder: Path) -> bool:
    """Whether `why` takes this folder, and has not made it itself."""
    run = Run(folder)
    if not run.has_plan:
        return False
    plan = run.plan()
    return not plan.matrix.untrusted and not plan.is_a_crossload and run.why() is None


def _environment_of(result: Result) -> EnvironmentId:
    return result.run, result.environment


def _axis_distance(one: Result, other: Result) -> int:
    return len(one.axes.items() ^ other.axes.items())


def lock_difference(old: Lock, new: Lock) -> list[Difference]:
    before = _versions_in(old)
    after = _versions_in(new)
    differences = []
    for name in after | before:
        if before.get(name) != after.get(name):
            differences.append(Difference(name, before.get(name, ABSENT), after.get(name, ABSENT)))
    return differences


def _versions_in(lock: Lock) -> dict[str, str]:
    found = {lock.distribution: lock.tensorflow, "python": _exact_python(lock)}
    for package in lock.cuda_packages:
        if package.name.startswith("cud"):  # CUDA and cuDNN, without the libraries that they depend on.
            found[package.name] = package.version
    return found | lock.versions


def _exact_python(lock: Lock) -> str:
    for package in lock.interpreter:
        if package.name == "python":
            return package.version
    return lock.python
