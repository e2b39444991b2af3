"""`--shard I/N`: the same split on every host, with each environment in as few shards as can be."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Hashable

from tfmatrix.model.plan import Cell, Plan, Shard
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import digest


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text, re.ASCII)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UserError(f"{text!r} is not a shard.", "Write I/N with I from 1 to N, like 2/4.")
    return int(match[1]), int(match[2])


def inseparable(plan: Plan) -> list[list[Cell]]:
    """The cells in groups that must run together, because one's verdict depends on another's."""
    options, groups = plan.matrix.options, defaultdict[Hashable, list[Cell]](list)
    has_gpu = any(cell.on_gpu and not cell.skip for cell in plan.cells)
    for cell in plan.cells:
        scenario = plan.scenarios[cell.scenario]
        params = () if options.reference else tuple(cell.parameters.items())
        if cell.skip:
            groups[cell.id].append(cell)
        elif options.compare or plan.fails_when_slow(cell.scenario):
            groups[cell.scenario, params].append(cell)
        elif scenario.track_cpu and has_gpu:
            groups[cell.scenario, params, None if options.reference else cell.axes.get("tensorflow")].append(cell)
        else:
            groups[cell.id].append(cell)
    return list(groups.values())


def only_cells(plan: Plan, ids: set[str]) -> Plan:
    cells = tuple(cell for cell in plan.cells if cell.id in ids)
    environments = {cell.environment: plan.environments[cell.environment] for cell in cells if cell.environment}
    return dataclasses.replace(plan, cells=cells, environments=environments)


def shard_of(plan: Plan, number: int, count: int) -> Plan:
    parts = _parts(plan, count)
    shards: list[list[Cell]] = [[] for _ in range(count)]
    for part in sorted(parts, key=len, reverse=True):
        min(shards, key=len).extend(part)
    shards[0] += (cell for cell in plan.cells if cell.skip)
    own = only_cells(plan, {cell.id for cell in shards[number - 1]})
    places = {cell.id: place for place, cell in enumerate(plan.cells)}
    scripts = {name: scenario.sources for name, scenario in plan.scenarios.items()}
    needs = [(wanted.forced, wanted.loose) for wanted in plan.environments.values()]
    shard = Shard(
        number,
        count,
        digest(list(places), scripts, needs, plan.matrix.options.args, length=8),
        {cell.id: places[cell.id] for cell in own.cells},
    )
    return dataclasses.replace(own, shard=shard)


def _parts(plan: Plan, count: int) -> list[list[Cell]]:
    """One for each set of environments. They are cut only if there are fewer of those than shards."""
    by_environments = defaultdict(list)
    for group in inseparable(plan):
        if not group[0].skip:
            by_environments[frozenset(cell.environment for cell in group)].append(group)
    sets = list(by_environments.values())
    if (most := sum(map(len, sets))) < count:
        raise UserError(f"This run splits into at most {most}, not {count} shards.", "Use fewer shards.")
    cuts = [1] * len(sets)
    for _ in range(count - len(sets)):
        cuts[max(range(len(sets)), key=lambda place: len(sets[place]) / cuts[place])] += 1
    return [
        [cell for group in groups[start::pieces] for cell in group]
        for groups, pieces in zip(sets, cuts, strict=True)
        for start in range(pieces)
    ]
