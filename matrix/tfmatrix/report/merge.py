"""Joining the grids of several runs."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.plan import Shard


def merge(grids: Sequence[tuple[Path, Grid]]) -> Grid:
    """The host becomes an axis if hosts differ, and the run does if a cell ran more than once."""
    grids, missing = _shards_joined(grids)
    hosts = tuple(dict.fromkeys(host for _, grid in grids for host in grid.hosts))
    machines = list(dict.fromkeys((host.name, host.processor, host.cards) for host in hosts))
    names = [name for name, *_ in machines]
    places: dict[object, list[tuple[int, Result]]] = defaultdict(list)
    for number, (folder, grid) in enumerate(grids):
        for result in grid.cells:
            axes = dict(result.axes)
            if len(machines) > 1 and len(grid.hosts) == 1:
                host = grid.hosts[0]
                place = machines.index((host.name, host.processor, host.cards))
                axes["host"] = (
                    host.name if names.count(host.name) == 1 and host.name else f"{host.name or 'host'} {place + 1}"
                )
            moved = dataclasses.replace(result, axes=axes, run=result.run or str(folder.resolve()))
            places[result.scenario, frozenset(axes.items())].append((number, moved))
    kept = []
    for same in places.values():  # a cell that another run finished is not also one that did not run
        ran = [pair for pair in same if pair[1].status != "skip" and pair[1].kind != "not-run"]
        kept.append(ran or same[-1:])
    labels = _labels([folder for folder, _ in grids]) if any(len(same) > 1 for same in kept) else []
    cells, seen = [], set[str]()
    for number, result in sorted((pair for same in kept for pair in same), key=lambda pair: pair[0]):
        axes = (
            result.axes | {"run": "/".join(filter(None, (labels[number], result.axes.get("run"))))}
            if labels
            else result.axes
        )
        unique = f"{result.id}~{number + 1}" if result.id in seen else result.id
        seen.add(unique)
        cells.append(dataclasses.replace(result, id=unique, axes=axes, cell=result.cell or result.id))
    return Grid(
        name=" + ".join(dict.fromkeys(grid.name for _, grid in grids if grid.name)),
        created=max(grid.created for _, grid in grids),
        hosts=hosts,
        cells=tuple(cells),
        missing_shards=missing,
    )


def alone(folder: Path, grid: Grid) -> Grid:
    """One run as a whole report, which a shard is not."""
    return dataclasses.replace(grid, missing_shards=_shards_joined([(folder, grid)])[1])


def _shards_joined(grids: Sequence[tuple[Path, Grid]]) -> tuple[list[tuple[Path, Grid]], tuple[str, ...]]:
    """Shards of one plan become the run that it would have been, whichever hosts ran them. Also those missing."""
    wholes: dict[object, list[tuple[Path, Grid, Shard | None]]] = defaultdict(list)
    times: Counter[object] = Counter()
    for place, (folder, grid) in enumerate(grids):
        if shard := grid.shard:
            times[shard.whole, shard.count, shard.number] += 1  # the same shard again belongs to another run
        key = (shard.whole, shard.count, times[shard.whole, shard.count, shard.number]) if shard else place
        wholes[key].append((folder, grid, shard))
    joined, missing = [], [name for _, grid in grids if not grid.shard for name in grid.missing_shards]
    for parts in wholes.values():
        folder, first, shard = parts[0]
        if shard:
            places = {cell: place for *_, each in parts if each for cell, place in each.places.items()}
            cells = [dataclasses.replace(c, run=str(at.resolve())) for at, grid, _ in parts for c in grid.cells]
            cells.sort(key=lambda cell: places.get(cell.cell, len(places)))
            hosts = tuple(dict.fromkeys(host for _, grid, _ in parts for host in grid.hosts))
            first = dataclasses.replace(first, cells=tuple(cells), hosts=hosts, shard=None)
            present = {each.number for *_, each in parts if each}
            beside = f" to go with {folder.resolve().name}" if len(wholes) > 1 else ""
            missing += [f"{n}/{shard.count}{beside}" for n in range(1, shard.count + 1) if n not in present]
        joined.append((folder, first))
    return joined, tuple(missing)


def _labels(folders: Sequence[Path]) -> list[str]:
    """The shortest ends of their paths that tell the runs apart."""
    paths = [folder.resolve().parts for folder in folders]
    options = (["/".join(parts[-count:]) for parts in paths] for count in range(1, max(map(len, paths)) + 1))
    return next(
        (labels for labels in options if len(set(labels)) == len(paths)), [str(n + 1) for n in range(len(paths))]
    )
