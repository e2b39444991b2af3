"""`--shard I/N`: the same split on every host, with each environment in as few shards as can be."""

import dataclasses
import itertools
import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from tfmatrix.model.plan import Cell, Plan, Shard
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import digest

SHARD = re.compile(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", re.ASCII)


@dataclass
class _Pile:
    """The groups of cells that need the same environments, and the number of parts that they are dealt into."""

    groups: list[list[Cell]]
    part_count: int = 1

    def groups_in_each_part(self) -> float:
        return len(self.groups) / self.part_count

    def parts(self) -> list[list[Cell]]:
        parts = []
        for first in range(self.part_count):
            groups = self.groups[first :: self.part_count]
            parts.append(list(itertools.chain.from_iterable(groups)))
        return parts


def parse_shard(text: str) -> tuple[int, int]:
    if match := SHARD.fullmatch(text):
        number, count = map(int, match.groups())
        if 1 <= number <= count:
            return number, count
    raise UserError(f"{text!r} is not a shard.", "Write I/N with I from 1 to N, like 2/4.")


def inseparable(plan: Plan) -> list[list[Cell]]:
    """The cells in groups that must run together, because one's verdict depends on another's."""
    has_gpu_cells = any(cell.on_gpu and not cell.skip for cell in plan.cells)
    groups: dict[Hashable, list[Cell]] = defaultdict(list)
    for cell in plan.cells:
        groups[_group_key(plan, cell, has_gpu_cells)].append(cell)
    return list(groups.values())


def _group_key(plan: Plan, cell: Cell, has_gpu_cells: bool) -> Hashable:
    options = plan.matrix.options
    is_compared_with_all = options.compare or plan.fails_when_slow(cell.scenario)
    is_compared_across_devices = has_gpu_cells and bool(plan.scenarios[cell.scenario].track_cpu)
    if cell.skip or not (is_compared_with_all or is_compared_across_devices):
        return cell.id
    if options.reference:  # The reference may differ from a cell on any axis.
        return (cell.scenario,)
    parameters = tuple(cell.parameters.items())
    if is_compared_with_all:
        return (cell.scenario, parameters)
    return (cell.scenario, parameters, cell.axes.get("tensorflow"))


def only_cells(plan: Plan, ids: set[str]) -> Plan:
    cells = tuple(cell for cell in plan.cells if cell.id in ids)
    keys = [cell.environment for cell in cells if cell.environment]
    environments = {key: plan.environments[key] for key in keys}
    return dataclasses.replace(plan, cells=cells, environments=environments)


def shard_of(plan: Plan, number: int, count: int) -> Plan:
    own_cells = _split(plan, count)[number - 1]
    own_plan = only_cells(plan, {cell.id for cell in own_cells})
    place_by_id = {cell.id: place for place, cell in enumerate(plan.cells)}
    places = {cell.id: place_by_id[cell.id] for cell in own_plan.cells}
    return dataclasses.replace(own_plan, shard=Shard(number, count, _fingerprint(plan), places))


def _fingerprint(plan: Plan) -> str:
    """This tells a merge whether shards came from the same plan."""
    ids = [cell.id for cell in plan.cells]
    sources = {name: scenario.sources for name, scenario in plan.scenarios.items()}
    requirements = [(spec.forced, spec.loose) for spec in plan.environments.values()]
    return digest(ids, sources, requirements, plan.matrix.options.args, length=8)


def _split(plan: Plan, count: int) -> list[list[Cell]]:
    """The cells of each shard. Skipped cells cost nothing, and all go to the first."""
    largest_first = sorted(_parts(plan, count), key=len, reverse=True)
    shards: list[list[Cell]] = [[] for _ in range(count)]
    for part in largest_first:
        smallest_shard = min(shards, key=len)
        smallest_shard.extend(part)
    shards[0].extend(cell for cell in plan.cells if cell.skip)
    return shards


def _parts(plan: Plan, count: int) -> list[list[Cell]]:
    """One for each set of environments. They are cut only if there are fewer of those than shards."""
    piles = _piles(plan)
    group_count = sum(len(pile.groups) for pile in piles)
    if group_count < count:
        raise UserError(f"This run splits into at most {group_count}, not {count} shards.", "Use fewer shards.")
    for _ in range(count - len(piles)):
        fullest = max(piles, key=_Pile.groups_in_each_part)
        fullest.part_count += 1
    parts = []
    for pile in piles:
        parts += pile.parts()
    return parts


def _piles(plan: Plan) -> list[_Pile]:
    by_environments = defaultdict(list)
    for group in inseparable(plan):
        if not group[0].skip:
            environments = frozenset(cell.environment for cell in group)
            by_environments[environments].append(group)
    return [_Pile(groups) for groups in by_environments.values()]
