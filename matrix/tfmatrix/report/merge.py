"""Joining the grids of several runs."""

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Host
from tfmatrix.report.shards import RunGrid, hosts_of, join_shards


@dataclass(frozen=True)
class _Found:
    """A result, and the position of its run among those that are merged."""

    run_number: int
    result: Result


def merge(grids: Sequence[tuple[Path, Grid]]) -> Grid:
    """The host becomes an axis if hosts differ, and the run does if a cell ran more than once."""
    joined = join_shards([RunGrid(folder, grid) for folder, grid in grids])
    runs = joined.runs

    kept = []
    some_cell_repeats = False
    for same_cell in _grouped_by_cell(runs):
        telling = _worth_showing(same_cell)
        kept += telling
        if len(telling) > 1:
            some_cell_repeats = True
    kept.sort(key=lambda found: found.run_number)
    if some_cell_repeats:
        labels = _run_labels([run.folder for run in runs])
        kept = [_with_run_axis(found, labels[found.run_number]) for found in kept]

    names = dict.fromkeys(run.grid.name for run in runs if run.grid.name)
    return Grid(
        name=" + ".join(names),
        created=max(run.grid.created for run in runs),
        hosts=hosts_of(runs),
        cells=_with_unique_ids(kept),
        missing_shards=joined.missing_shards,
    )


def alone(folder: Path, grid: Grid) -> Grid:
    """One run as a whole report. If it is a shard, the report names the other shards as missing."""
    joined = join_shards([RunGrid(folder, grid)])
    return dataclasses.replace(grid, missing_shards=joined.missing_shards)


def _grouped_by_cell(runs: Sequence[RunGrid]) -> list[list[_Found]]:
    """Every run's results, with those of one scenario on the same axes and machine together."""
    host_labels = _host_labels(hosts_of(runs))
    groups = defaultdict(list)
    for number, run in enumerate(runs):
        host_axis = {}
        if len(host_labels) > 1 and len(run.grid.hosts) == 1:
            host_axis["host"] = host_labels[_machine(run.grid.hosts[0])]
        folder = str(run.folder.resolve())
        for result in run.grid.cells:
            axes = result.axes | host_axis
            placed = dataclasses.replace(result, axes=axes, run=result.run or folder)
            groups[result.scenario, frozenset(axes.items())].append(_Found(number, placed))
    return list(groups.values())


def _machine(host: Host) -> Hashable:
    """A machine stays the same one when its system or its driver is upgraded."""
    return host.name, host.processor, host.cards


def _host_labels(hosts: Sequence[Host]) -> dict[Hashable, str]:
    """Each machine's name, with a number if it shares that name or has none."""
    names = {_machine(host): host.name for host in hosts}
    all_names = list(names.values())
    labels = {}
    for number, (machine, name) in enumerate(names.items(), start=1):
        if not name:
            labels[machine] = f"host {number}"
        elif all_names.count(name) > 1:
            labels[machine] = f"{name} {number}"
        else:
            labels[machine] = name
    return labels


def _worth_showing(same_cell: list[_Found]) -> list[_Found]:
    """A cell that one run finished is not also shown as one that did not run."""
    finished = [found for found in same_cell if _ran(found.result)]
    if finished:
        return finished
    return [same_cell[-1]]


def _ran(result: Result) -> bool:
    return result.status != "skip" and result.kind != Kind.NOT_RUN


def _run_labels(folders: Sequence[Path]) -> list[str]:
    """The shortest ends of their paths that tell the runs apart, or numbers if none do."""
    paths = [folder.resolve().parts for folder in folders]
    longest = max(len(parts) for parts in paths)
    for length in range(1, longest + 1):
        labels = ["/".join(parts[-length:]) for parts in paths]
        if len(set(labels)) == len(labels):
            return labels
    return [str(number) for number in range(1, len(paths) + 1)]


def _with_run_axis(found: _Found, label: str) -> _Found:
    """A grid that was merged before has this axis already, and keeps its value after the new label."""
    result = found.result
    earlier_label = result.axes.get("run")
    if earlier_label:
        label = f"{label}/{earlier_label}"
    labelled = dataclasses.replace(result, axes=result.axes | {"run": label})
    return _Found(found.run_number, labelled)


def _with_unique_ids(kept: Sequence[_Found]) -> tuple[Result, ...]:
    results = []
    taken = set()
    for found in kept:
        result = found.result
        unique_id = result.id
        if unique_id in taken:
            unique_id = f"{result.id}~{found.run_number + 1}"
        taken.add(unique_id)
        planned_cell = result.cell or result.id
        results.append(dataclasses.replace(result, id=unique_id, cell=planned_cell))
    return tuple(results)
