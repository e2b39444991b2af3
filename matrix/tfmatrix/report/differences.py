"""Which cell of one run is which cell of another, and what differs between two such cells."""

import contextlib
import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.news import Change, Difference, Entry, News
from tfmatrix.model.plan import Plan
from tfmatrix.model.selectors import is_versioned
from tfmatrix.report import text
from tfmatrix.report.evidence import RunDetails, lock_difference
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError

Named = Result | Entry
VERSION_LIKE = ("as_of", "image", "interpreter")


def _lasting(cell: Named) -> Hashable:
    return cell.scenario, frozenset(lasting_axes(cell.axes, cell.follows).items())


def _exact(cell: Named) -> Hashable:
    return cell.scenario, frozenset(cell.axes.items())


def _without_versions(cell: Named) -> Hashable:
    return cell.scenario, frozenset((k, v) for k, v in cell.axes.items() if not (is_versioned(k) or k in VERSION_LIKE))


def pair(old: Sequence[Named], new: Sequence[Named], replaceable: Callable[[int], bool]) -> dict[int, int]:
    """Each new cell's position, with that of its old self.

    A cell is itself if it follows the same words, or else has the same axes. Failing both, it takes the place of the
    one `replaceable` cell that has gone and differs only in versions.
    """
    found: dict[int, int] = {}
    for key in (_lasting, _exact, _without_versions):
        taken, sides = set(found.values()), defaultdict[Hashable, tuple[list[int], list[int]]](lambda: ([], []))
        for place, cell in enumerate(old):
            if place not in taken and (key is not _without_versions or replaceable(place)):
                sides[key(cell)][0].append(place)
        for place, cell in enumerate(new):
            if place not in found:
                sides[key(cell)][1].append(place)
        found |= {after[0]: before[0] for before, after in sides.values() if len(before) == len(after) == 1}
    return found


class Facts:
    """What a run's folder tells of the conditions of its cells."""

    def __init__(self, run: Run) -> None:
        self.evidence = RunDetails(run, ())
        self._plan = functools.cache(_plan_in)

    def conditions(self, result: Result) -> dict[str, str]:
        found = {"backend": result.backend}
        if plan := self._plan(self.evidence.run_of(result).folder):
            found |= {"host": plan.host.name, "system": plan.host.system, "driver": plan.host.driver or "absent"}
            found |= {"node": result.node.partition(", ")[2]}  # its card and driver; another name changes nothing
            names = (result.scenario, Path(result.scenario.partition("::")[0]).stem)
            scenarios = [plan.scenarios[name] for name in names if name in plan.scenarios] or plan.scenarios.values()
            found |= {f"script {name}": sha256[:8] for each in scenarios for name, sha256 in each.sources.items()}
        return found

    def differences(self, result: Result, earlier: "Facts", then: Result) -> tuple[Difference, ...]:
        rows = {key: (then.axes.get(key, "absent"), result.axes.get(key, "absent")) for key in then.axes | result.axes}
        if (old := earlier.evidence.lock(then)) and (new := self.evidence.lock(result)):
            named = (old.distribution, new.distribution) if old.tensorflow != new.tensorflow else ()
            rows |= {name: (was, now) for name, was, now in lock_difference(old, new) if name not in named}
        before, after = earlier.conditions(then), self.conditions(result)
        rows |= {key: (before[key], after[key]) for key in after if key in before}
        return tuple(Difference(name, *values) for name, values in rows.items() if values[0] != values[1])


def _plan_in(folder: Path) -> Plan | None:
    with contextlib.suppress(UserError):
        return Run(folder).plan()
    return None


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
    old, new = _with_host(old, new), _with_host(new, old)
    partners, then, now = pair(old.cells, new.cells, lambda place: True), Facts(old_run), Facts(new_run)
    lists: dict[str, list[Result]] = defaultdict(list)
    for place, result in enumerate(new.cells):
        before = old.cells[partners[place]] if place in partners else None
        if result.failed and not result.known and not (before and before.failed):
            group = "new_failures"
        elif before is None:
            group = "added"
        elif before.failed and result.status == "pass":
            group = "fixed"
        elif (before.status, before.kind, before.signature) != (result.status, result.kind, result.signature):
            group = "changed"
        else:
            continue
        word = text.word(before) if before else ""
        differences = now.differences(result, then, before) if before else None
        news = News(_change(result, group), True, word, differences=differences)
        lists[group].append(dataclasses.replace(result, previous=word, news=news))
    kept = set(partners.values())
    return Diff(
        *(tuple(lists[group]) for group in ("new_failures", "fixed", "changed", "added")),  # type: ignore[arg-type]
        removed=tuple(cell for place, cell in enumerate(old.cells) if place not in kept),  # type: ignore[misc]
        unchanged=len(new.cells) - sum(map(len, lists.values())),
    )


def _with_host(grid: Grid, other: Grid) -> Grid:
    """Beside a grid of several hosts, one host's cells are that host's."""
    if len(grid.hosts) != 1 or not any("host" in cell.axes for cell in other.cells):
        return grid
    cells = (dataclasses.replace(cell, axes={"host": grid.hosts[0].name} | cell.axes) for cell in grid.cells)
    return dataclasses.replace(grid, cells=tuple(cells))


def _change(result: Result, group: str) -> Change:
    states: dict[str, Change] = {"fail": "still_failing", "flaky": "flaky", "error": "error", "skip": "skipped"}
    return (
        "new_failure"
        if group == "new_failures"
        else "fixed"
        if group == "fixed"
        else states.get(result.status, "passing")
    )
