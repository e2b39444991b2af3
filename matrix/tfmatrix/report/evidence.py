"""What a report reads from the run's folder for one result. A run that holds only its grid has none of it."""

import contextlib
import functools
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.model.attempt import Attempt
from tfmatrix.model.grid import Result
from tfmatrix.model.lock import Lock
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError


class RunDetails:
    def __init__(self, run: Run, results: Sequence[Result], source: str = "") -> None:
        self.source = source or str(run.folder)
        """How commands name the run."""
        self._run = run
        self._by_id = {(result.run, result.cell or result.id): result for result in results}
        self._passing: dict[str, dict[tuple[str, str], Result]] = {}
        for result in results:
            if result.status == "pass":
                self._passing.setdefault(result.scenario, {}).setdefault((result.run, result.environment), result)
        self._lock = functools.cache(self._read_lock)

    def run_of(self, result: Result) -> Run:
        return Run(Path(result.run)) if result.run else self._run

    def log(self, result: Result, limit: int) -> str:
        return self.run_of(result).text(result.folder, "output.log", limit)

    def stacks(self, result: Result, limit: int) -> str:
        return self.run_of(result).text(result.folder, "stacks.txt", limit, from_end=False)

    def attempt(self, result: Result) -> Attempt | None:
        parts = Path(result.folder).parts
        with contextlib.suppress(UserError, IndexError):
            return next((a for a in self.run_of(result).attempts(parts[1]) if str(a.number) == parts[2]), None)
        return None

    def _read_lock(self, run: str, environment: str) -> Lock | None:
        with contextlib.suppress(UserError):
            return (Run(Path(run)) if run else self._run).lock(environment)
        return None

    def lock(self, result: Result) -> Lock | None:
        return self._lock(result.run, result.environment)

    def nearest_pass(self, result: Result) -> Result | None:
        """The passing cell of the scenario whose axes differ least; among equals, the one whose lock does."""
        candidates = self._passing.get(result.scenario, {}).values()
        distances = {other.id: len(other.axes.items() ^ result.axes.items()) for other in candidates}
        same = next(
            (other for other in candidates if (other.run, other.environment) == (result.run, result.environment)), None
        )
        least = min(distances.values(), default=0)
        nearest = [other for other in candidates if distances[other.id] == least][:8]
        return same or min(nearest, key=lambda other: len(self.lock_difference(result, other)), default=None)

    def reference(self, result: Result) -> Result | None:
        """The cell whose loss is drawn beside this one's."""
        return self._by_id.get((result.run, result.reference)) or (self.nearest_pass(result) if result.failed else None)

    def lock_difference(self, result: Result, other: Result) -> list[tuple[str, str, str]]:
        """Each package that differs, with its version in `other` and in `result`."""
        old, new = self.lock(other), self.lock(result)
        return lock_difference(old, new) if old and new else []


def lock_difference(old: Lock, new: Lock) -> list[tuple[str, str, str]]:
    before, after = _contents(old), _contents(new)
    names = [name for name in dict.fromkeys((*after, *before)) if before.get(name) != after.get(name)]
    return [(name, before.get(name, "absent"), after.get(name, "absent")) for name in names]


def _contents(lock: Lock) -> dict[str, str]:
    python = next((package.version for package in lock.interpreter if package.name == "python"), lock.python)
    return (
        {lock.distribution: lock.tensorflow, "python": python}
        | {p.name: p.version for p in lock.cuda_packages if p.name.startswith("cud")}
        | lock.versions
    )
