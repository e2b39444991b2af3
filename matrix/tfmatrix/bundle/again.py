"""The plan that repeats a run or a bundle on this host."""

import dataclasses
import datetime
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.backends.table import runs_on_the_host
from tfmatrix.bundle.opening import StrangersRun
from tfmatrix.gpu import compatibility
from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Axes, Matrix
from tfmatrix.model.plan import Card, Cell, Host, Plan, Skip
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.only import choose
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util.resources import table


def stored_plan(run: Run) -> Plan:
    """The run's plan, without the choice of cells and cards that was made for that one run."""
    plan = run.plan()
    options = dataclasses.replace(plan.matrix.options, only=(), gpus=())
    matrix = dataclasses.replace(plan.matrix, options=options)
    return dataclasses.replace(plan, matrix=matrix)


def plan_again(run: Run, old: Plan, matrix: Matrix, ids: set[str], index: Index, host: Host) -> Plan:
    """`matrix` is the stored one under the user's flags, and `ids` are the cells to repeat."""
    cells = [cell for cell in old.cells if cell.id in ids]
    cells = choose(cells, matrix.options.only)
    if isinstance(run, StrangersRun):
        on_host = runs_on_the_host(matrix.options.backend)
        cells = _with_refusals(cells, run, index, on_host)
    cells = [_on_this_host(cell, host) for cell in cells]

    names = {cell.scenario for cell in cells}
    scenarios = {name: located(scenario, run, matrix) for name, scenario in old.scenarios.items() if name in names}
    environments = {cell.environment: old.environments[cell.environment] for cell in cells if not cell.skip}
    now = datetime.datetime.now(datetime.UTC)
    return Plan(matrix, scenarios, environments, _distinct(cells), host, now.isoformat(timespec="seconds"))


def _with_refusals(cells: Sequence[Cell], run: StrangersRun, index: Index, on_host: bool) -> list[Cell]:
    """Skip each cell whose environment a stranger may not have built here."""
    keys = {cell.environment for cell in cells if not cell.skip}
    refusals = {key: run.admit(key, index, on_host) for key in keys}
    checked = []
    for cell in cells:
        if not cell.skip:
            cell = dataclasses.replace(cell, skip=refusals[cell.environment])
        checked.append(cell)
    return checked


def _on_this_host(cell: Cell, host: Host) -> Cell:
    """A GPU cell moves to one of this host's cards, or is skipped if that cannot run it."""
    if cell.skip or not cell.on_gpu:
        return cell
    if not host.cards:
        return dataclasses.replace(cell, skip=host.no_gpu)
    card = _card_for(cell, host)
    axes = cell.axes | {"gpu": card.model}
    cell = dataclasses.replace(cell, axes=axes, notes=())
    if axes.get("cuda") not in table("cuda")["cuda"]:
        return cell
    found = compatibility.check_card(axes["tensorflow"], axes["cuda"], axes["cudnn"], host.driver, card)
    if found.blocker:
        cell = dataclasses.replace(cell, skip=Skip(Kind.INCOMPATIBLE, found.blocker))
    return dataclasses.replace(cell, notes=found.notes, compiles_ptx=found.compiles_ptx)


def _card_for(cell: Cell, host: Host) -> Card:
    """A card of the model that the cell ran on, or else the first."""
    for card in host.cards:
        if card.model == cell.axes.get("gpu"):
            return card
    return host.cards[0]


def _distinct(cells: Sequence[Cell]) -> tuple[Cell, ...]:
    """Cells that differed only in their card may have moved to the same one."""
    by_axes = {(cell.scenario, *cell.axes.items()): cell for cell in cells}
    return tuple(by_axes.values())


def located(scenario: Scenario, run: Run, matrix: Matrix) -> Scenario:
    """The stored scripts are what runs. The files around them come from the original folder, if it is still there."""
    folder = matrix.options.project or scenario.folder
    if not Path(folder).is_dir():
        folder = str(run.script_folder(scenario).resolve())
    return dataclasses.replace(scenario, folder=folder)


def under_new_axes(run: StrangersRun) -> tuple[Matrix, dict[str, Scenario]]:
    """A bundle as a target: its scripts, options, variables and parameters, but not its versions."""
    plan = run.plan()
    scenarios = {}
    for name, scenario in plan.scenarios.items():
        scenarios[name] = _with_the_projects_requirements(scenario, plan)
    matrix = dataclasses.replace(
        plan.matrix,
        options=dataclasses.replace(plan.matrix.options, reference=()),
        axes=_variables_and_parameters(plan.cells),
        exclude=(),
        known=(),
        issue=None,
        scenarios=tuple(scenarios),
    )
    return matrix, scenarios


def _with_the_projects_requirements(scenario: Scenario, plan: Plan) -> Scenario:
    """The project's own lists are not read again, so the scenario asks for what the run took from them."""
    keys = dict.fromkeys(cell.environment for cell in plan.cells if cell.scenario == scenario.name)
    specs = [plan.environments[key] for key in keys if key in plan.environments]
    requires = dict.fromkeys(line for spec in specs for line in spec.loose)
    constraints = dict.fromkeys(line for spec in specs for line in spec.constraints)
    return dataclasses.replace(scenario, requires=tuple(requires), constraints=tuple(constraints))


def _variables_and_parameters(cells: Sequence[Cell]) -> Axes:
    values_by_key = defaultdict(list)
    for cell in cells:
        for key, value in cell.axes.items():
            if group_of(key):
                values_by_key[key].append(value)
    return {key: tuple(dict.fromkeys(values)) for key, values in values_by_key.items()}
