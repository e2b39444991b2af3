"""Expanding a matrix into a plan."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement

from tfmatrix.config.axes import parse_settings
from tfmatrix.model.matrix import Axes, Matrix
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import FIXED_AXES, selects
from tfmatrix.plan.cells import CellMaker
from tfmatrix.plan.environments import EnvironmentPlanner
from tfmatrix.plan.expressions import AxisResolver
from tfmatrix.plan.only import choose
from tfmatrix.plan.project import ProjectEnvironment, read_project_files
from tfmatrix.plan.releases import Releases
from tfmatrix.plan.shards import shard_of
from tfmatrix.sources.http import Unreachable
from tfmatrix.sources.index import Index
from tfmatrix.subjects.targets import load_scenarios
from tfmatrix.util.errors import UserError

MOST_CELLS = 100_000


@dataclass(frozen=True)
class _Block:
    """Axes whose product gives cells: the matrix's own, or those with one `[[include]]` entry laid over them."""

    axes: Axes
    exclude: tuple[Axes, ...] = ()


def make_plan(
    matrix: Matrix, index: Index, host: Host, *, any_host: bool = False, scenarios: dict[str, Scenario] | None = None
) -> Plan:
    """With `any_host`, GPU cells are planned whatever cards this host has. `scenarios` stands in for the matrix's."""
    if not scenarios:
        scenarios = load_scenarios(matrix)
    try:
        plan = _Planner(matrix, scenarios, index, host, any_host).plan()
    except Unreachable as error:
        raise UserError(str(error), "Check the network, and the index and proxy settings.") from None
    if matrix.shard:
        number, count = matrix.shard
        return shard_of(plan, number, count)
    return plan


class _Planner:
    def __init__(self, matrix: Matrix, scenarios: dict[str, Scenario], index: Index, host: Host, any_host: bool):
        self.matrix = matrix
        self.scenarios = scenarios
        self.host = host
        self.events = index.context.events
        self.releases = Releases(index)
        project = ProjectEnvironment(read_project_files(matrix.options), self.releases)
        is_all_python_2 = all(scenario.python_2_at for scenario in scenarios.values())
        self.resolver = AxisResolver(matrix, self.releases, host, self.events, project, is_all_python_2)
        environment_planner = EnvironmentPlanner(matrix, self.releases, host, any_host)
        self.maker = CellMaker(matrix, scenarios, self.releases, host, environment_planner, project)

    def plan(self) -> Plan:
        every_cell = self._every_cell()
        cells = choose(every_cell, self.matrix.options.only)
        if not cells:
            raise UserError("[[exclude]] leaves no cells.", "Remove one of its entries.")
        self._check_reference(cells)
        self._mention_idle_entries(every_cell)

        environment_keys = [cell.environment for cell in cells if cell.environment]
        now = datetime.datetime.now(datetime.UTC)
        return Plan(
            matrix=self.matrix,
            scenarios={scenario.name: scenario for scenario in self.scenarios.values()},
            environments={key: self.maker.environments[key] for key in environment_keys},
            cells=tuple(cells),
            host=self.host,
            created=now.isoformat(timespec="seconds"),
            pythons=self.maker.pythons,
        )

    def _every_cell(self) -> list[Cell]:
        blocks = self._blocks()
        self._refuse_if_huge([block.axes for block in blocks])
        for line in self.matrix.options.requires:
            self.releases.check_exists(Requirement(line))
        resolved_blocks = [self.resolver.resolve(block.axes) for block in blocks]
        # A range is one word and many releases, so the count can have grown.
        self._refuse_if_huge([resolved.axes for resolved in resolved_blocks])

        cells: dict[str, Cell] = {}
        for block, resolved in zip(blocks, resolved_blocks, strict=True):
            for cell in self.maker.cells(resolved):
                is_excluded = any(_selects(where, cell) for where in block.exclude)
                if not is_excluded:
                    cells.setdefault(cell.id, cell)
        return list(cells.values())

    def _blocks(self) -> list[_Block]:
        matrix = self.matrix
        blocks = []
        if matrix.axes or not matrix.include:
            blocks.append(_Block(matrix.axes, matrix.exclude))
        for entry in matrix.include:
            blocks.append(_Block(matrix.axes | entry))
        return blocks

    def _refuse_if_huge(self, blocks: Sequence[Axes]) -> None:
        count = sum(map(self._count_cells, blocks))
        if count > MOST_CELLS:
            raise UserError(f"This matrix has {count:,} cells, and the limit is {MOST_CELLS:,}.", "Give fewer values.")

    def _count_cells(self, axes: Axes) -> int:
        combinations = math.prod(map(len, axes.values()))
        if "scenario" in axes:
            return combinations
        return combinations * len(self.scenarios)

    def _check_reference(self, cells: Sequence[Cell]) -> None:
        words = self.matrix.options.reference
        where: Axes = {key: (value,) for key, value in parse_settings(words).items()}
        if where and not any(_selects(where, cell) for cell in cells):
            problem = f"--reference {' '.join(words)} is none of this run's cells."
            raise UserError(problem, "Add it to the axes, or name a value that they have.")

    def _mention_idle_entries(self, cells: Sequence[Cell]) -> None:
        matrix = self.matrix
        present = {"scenario", *FIXED_AXES, *matrix.axes}
        for cell in cells:
            present.update(cell.axes)
        entries = [*matrix.exclude, *(known.where for known in matrix.known)]
        for where in entries:
            for key in where.keys() - present:
                place = matrix.places.get(key, matrix.name)
                self.events.notice(f"{place}: No cell has the axis {key}, so this entry does nothing.")


def _selects(where: Axes, cell: Cell) -> bool:
    return selects(where, cell.scenario, cell.axes, cell.asked)
