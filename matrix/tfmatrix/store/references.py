"""What a stored file says of other files and of its own parts, checked as it is read."""

from collections.abc import Iterable
from pathlib import Path

from tfmatrix.model.attempt import Attempt
from tfmatrix.model.grid import Grid
from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import Plan
from tfmatrix.store.formats import damaged
from tfmatrix.store.names import is_one_name, stays_inside


def check_plan(plan: Plan, path: Path) -> None:
    ids = [cell.id for cell in plan.cells]
    _check_names([*ids, *plan.environments], path)
    if len(set(ids)) < len(ids):
        raise damaged(path, "two cells have the same id")
    for cell in plan.cells:
        lacks_an_environment = not cell.skip and cell.environment not in plan.environments
        if cell.scenario not in plan.scenarios or lacks_an_environment:
            raise damaged(path, f"the cell {cell.id!r} has no scenario or environment")
    for name, scenario in plan.scenarios.items():
        if name != scenario.name:
            raise damaged(path, f"the scenario {name!r} has another name")
        _check_paths([scenario.entry, *scenario.sources], path)


def check_attempt(attempt: Attempt, path: Path) -> None:
    _check_paths([test.folder for test in attempt.tests if test.folder], path)


def check_grid(grid: Grid, path: Path, is_merged: bool) -> None:
    _check_paths([result.folder for result in grid.cells], path)
    if not is_merged and any(result.run for result in grid.cells):
        raise damaged(path, "a cell names another run")


def check_lock(lock: Lock, path: Path) -> None:
    """The cache keeps each file under its hash and its name. A lock that only describes its packages has neither."""
    for archive in lock.archives:
        _check_names([name for name in (archive.sha256, archive.filename) if name], path)


def _check_names(names: Iterable[str], path: Path) -> None:
    for name in names:
        if not is_one_name(name):
            raise damaged(path, f"{name!r} is not a folder's name")


def _check_paths(inner_paths: Iterable[str], path: Path) -> None:
    for inner in inner_paths:
        if not stays_inside(inner):
            raise damaged(path, f"{inner!r} is a path outside its folder")
