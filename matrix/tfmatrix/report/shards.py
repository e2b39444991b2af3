"""Putting the shards of a plan back together, whichever hosts ran them."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.grid import Grid
from tfmatrix.model.plan import Host, Shard


@dataclass(frozen=True)
class RunGrid:
    """A grid, and the folder of the run that it came from."""

    folder: Path
    grid: Grid


@dataclass(frozen=True)
class Joined:
    runs: list[RunGrid]
    missing_shards: tuple[str, ...]


def join_shards(runs: Sequence[RunGrid]) -> Joined:
    """The shards of each plan become the one run that it would have been. Other runs stay as they are."""
    missing: list[str] = []
    for run in runs:
        if not run.grid.shard:
            missing += run.grid.missing_shards

    wholes = _grouped_by_whole(runs)
    joined = []
    for parts in wholes:
        shards = [part.grid.shard for part in parts if part.grid.shard]
        if not shards:
            joined += parts
            continue
        whole = _as_one_run(parts, shards)
        joined.append(whole)
        for name in _missing_among(shards):
            if len(wholes) > 1:
                name += f" to go with {whole.folder.resolve().name}"
            missing.append(name)
    return Joined(joined, tuple(missing))


def hosts_of(runs: Iterable[RunGrid]) -> tuple[Host, ...]:
    hosts: list[Host] = []
    for run in runs:
        hosts += run.grid.hosts
    return tuple(dict.fromkeys(hosts))


def _grouped_by_whole(runs: Sequence[RunGrid]) -> list[list[RunGrid]]:
    """A run that is no shard makes a group by itself."""
    groups: dict[Hashable, list[RunGrid]] = defaultdict(list)
    times_seen: Counter[Hashable] = Counter()
    for position, run in enumerate(runs):
        shard = run.grid.shard
        if shard is None:
            groups[position].append(run)
            continue
        plan = (shard.whole, shard.count)
        times_seen[plan, shard.number] += 1
        repetition = times_seen[plan, shard.number]  # The same shard again belongs to another run of the plan.
        groups[plan, repetition].append(run)
    return list(groups.values())


def _as_one_run(parts: Sequence[RunGrid], shards: Sequence[Shard]) -> RunGrid:
    positions: dict[str, int] = {}
    for shard in shards:
        positions |= shard.places
    results = []
    for part in parts:
        folder = str(part.folder.resolve())
        results += [dataclasses.replace(result, run=folder) for result in part.grid.cells]
    results.sort(key=lambda result: positions.get(result.cell, len(positions)))
    first = parts[0]
    grid = dataclasses.replace(first.grid, cells=tuple(results), hosts=hosts_of(parts), shard=None)
    return RunGrid(first.folder, grid)


def _missing_among(shards: Sequence[Shard]) -> list[str]:
    """Such as `2/4`."""
    count = shards[0].count
    present = {shard.number for shard in shards}
    return [f"{number}/{count}" for number in range(1, count + 1) if number not in present]
