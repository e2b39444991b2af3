"""Which cell of one run is which cell of another, and what differs between two such cells."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.news import Change, Difference, Entry, News
from tfmatrix.model.plan import Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import is_versioned
from tfmatrix.report import text
from tfmatrix.report.run_details import ABSENT, RunDetails, lock_difference
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError

AnyCell = Result | Entry
Identity = Callable[[AnyCell], Hashable]
VERSION_LIKE = ("as_of", "image", "interpreter")
CHANGE_OF_STATUS: dict[str, Change] = {"fail": "still_failing", "flaky": "flaky", "error": "error", "skip": "skipped"}


def pair(old: Sequence[AnyCell], new: Sequence[AnyCell], replaceable: Callable[[int], bool]) -> dict[int, int]:
    """Each new cell's position, with that of its old self.

    A cell is itself if it follows the same words, or else has the same axes. Failing both, it takes the place of the
    one `replaceable` cell that has gone and differs only in versions.
    """
    partners: dict[int, int] = {}
    for identity in (_words_followed, _exact_axes, _axes_without_versions):
        taken = set(partners.values())
        free_old = [place for place in range(len(old)) if place not in taken]
        free_new = [place for place in range(len(new)) if place not in partners]
        if identity is _axes_without_versions:
            free_old = list(filter(replaceable, free_old))
        old_places = _unambiguous_places(old, free_old, identity)
        new_places = _unambiguous_places(new, free_new, identity)
        for name, old_place in old_places.items():
            if name in new_places:
                partners[new_places[name]] = old_place
    return partners


def _unambiguous_places(cells: Sequence[AnyCell], places: Iterable[int], identity: Identity) -> dict[Hashable, int]:
    """Each identity that only one of these cells has, with that cell's position."""
    sharing = defaultdict(list)
    for place in places:
        sharing[identity(cells[place])].append(place)
    return {name: found[0] for name, found in sharing.items() if len(found) == 1}


def _words_followed(cell: AnyCell) -> Hashable:
    axes = lasting_axes(cell.axes, cell.follows)
    return cell.scenario, frozenset(axes.items())


def _exact_axes(cell: AnyCell) -> Hashable:
    return cell.scenario, frozenset(cell.axes.items())


def _axes_without_versions(cell: AnyCell) -> Hashable:
    axes = {key: value for key, value in cell.axes.items() if not _is_a_version(key)}
    return cell.scenario, frozenset(axes.items())


def _is_a_version(key: str) -> bool:
    return is_versioned(key) or key in VERSION_LIKE


class Facts:
    """What a run's folder tells of the conditions of its cells."""

    def __init__(self, run: Run) -> None:
        self.evidence = RunDetails(run, ())
        self._plan_in = functools.cache(_read_plan)

    def conditions(self, result: Result) -> dict[str, str]:
        """All that could change a verdict, apart from the axes and the packages."""
        conditions = {"backend": result.backend}
        plan = self._plan_in(self.evidence.run_of(result).folder)
        if plan is None:
            return conditions
        conditions["host"] = plan.host.name
        conditions["system"] = plan.host.system
        conditions["driver"] = plan.host.driver or ABSENT
        conditions["node"] = text.card_and_driver(result.node)  # A node of another name changes nothing.
        for scenario in _scenarios_behind(result, plan):
            for name, sha256 in scenario.sources.items():
                conditions[text.SCRIPT_PREFIX + name] = sha256[:8]
        return conditions

    def differences(self, result: Result, earlier: "Facts", then: Result) -> tuple[Difference, ...]:
        """What changed from `then`, a cell of the earlier run, to `result`."""
        compared = [
            *_compare_axes(then, result),
            *_compare_locks(earlier.evidence, then, self.evidence, result),
            *_compare_conditions(earlier.conditions(then), self.conditions(result)),
        ]
        # Where an axis is also a package, the lock's version is the more exact, and takes its place.
        by_name = {each.name: each for each in compared}
        return tuple(each for each in by_name.values() if each.before != each.after)


def _read_plan(folder: Path) -> Plan | None:
    try:
        return Run(folder).plan()
    except UserError:
        return None


def _scenarios_behind(result: Result, plan: Plan) -> list[Scenario]:
    """A test's result is named `file.py::test`. If no scenario has the name of either, any of them may hold it."""
    file = result.scenario.partition("::")[0]
    names = (result.scenario, Path(file).stem)
    named = [plan.scenarios[name] for name in names if name in plan.scenarios]
    if named:
        return named
    return list(plan.scenarios.values())


def _compare_axes(old: Result, new: Result) -> list[Difference]:
    keys = old.axes | new.axes
    return [Difference(key, old.axes.get(key, ABSENT), new.axes.get(key, ABSENT)) for key in keys]


def _compare_locks(old_run: RunDetails, old: Result, new_run: RunDetails, new: Result) -> list[Difference]:
    old_lock = old_run.lock(old)
    new_lock = new_run.lock(new)
    if old_lock is None or new_lock is None:
        return []
    differences = lock_difference(old_lock, new_lock)
    if old_lock.tensorflow == new_lock.tensorflow:
        return differences
    told_by_the_axis = (old_lock.distribution, new_lock.distribution)
    return [each for each in differences if each.name not in told_by_the_axis]


def _compare_conditions(before: dict[str, str], after: dict[str, str]) -> list[Difference]:
    return [Difference(name, before[name], after[name]) for name in after if name in before]


@dataclass(frozen=True)
class Diff:
    new_failures: tuple[Result, ...]
    fixed: tuple[Result, ...]
    changed: tuple[Result, ...]
    added: tuple[Result, ...]
    removed: tuple[Result, ...]
    unchanged: int
    format: int = 1


def diff(old_run: Run, old: Grid, new_run: Run, new: Grid) -> Diff:
    old_cells = _cells_with_host(old, beside=new)
    new_cells = _cells_with_host(new, beside=old)
    partners = pair(old_cells, new_cells, replaceable=lambda place: True)
    old_facts = Facts(old_run)
    new_facts = Facts(new_run)

    new_failures: list[Result] = []
    fixed: list[Result] = []
    changed: list[Result] = []
    added: list[Result] = []
    unchanged = 0

    def with_news(result: Result, before: Result | None, change: Change) -> Result:
        news = News(change, is_new=True)
        if before:
            differences = new_facts.differences(result, old_facts, before)
            news = dataclasses.replace(news, before=text.word(before), differences=differences)
        return dataclasses.replace(result, previous=news.before, news=news)

    for place, result in enumerate(new_cells):
        before = None
        if place in partners:
            before = old_cells[partners[place]]
        state = CHANGE_OF_STATUS.get(result.status, "passing")
        if _is_new_failure(result, before):
            new_failures.append(with_news(result, before, "new_failure"))
        elif before is None:
            added.append(with_news(result, before, state))
        elif before.failed and result.status == "pass":
            fixed.append(with_news(result, before, "fixed"))
        elif _verdict(before) != _verdict(result):
            changed.append(with_news(result, before, state))
        else:
            unchanged += 1

    kept = set(partners.values())
    removed = [cell for place, cell in enumerate(old_cells) if place not in kept]
    return Diff(tuple(new_failures), tuple(fixed), tuple(changed), tuple(added), tuple(removed), unchanged)


def _is_new_failure(result: Result, before: Result | None) -> bool:
    failed_before = before is not None and before.failed
    return result.failed and not result.known and not failed_before


def _verdict(result: Result) -> Hashable:
    return result.status, result.kind, result.signature


def _cells_with_host(grid: Grid, beside: Grid) -> Sequence[Result]:
    """Beside a grid of several hosts, one host's cells are that host's."""
    other_names_hosts = any("host" in cell.axes for cell in beside.cells)
    if len(grid.hosts) != 1 or not other_names_hosts:
        return grid.cells
    host_axis = {"host": grid.hosts[0].name}
    return [dataclasses.replace(cell, axes=host_axis | cell.axes) for cell in grid.cells]
