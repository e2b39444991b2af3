"""The plan that repeats a run or a bundle on this host."""

import dataclasses
import datetime
from pathlib import Path

from tfmatrix.bundle import trust
from tfmatrix.gpu import compatibility
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.plan import Cell, Host, Plan, Skip
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.planner import choose
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import table


def stored_plan(run: Run, is_bundle: bool) -> Plan:
    """A run that was made from a bundle stays a stranger's code."""
    if not run.has_plan:
        raise UserError(f"{run.folder} is a merged report, which has no scripts or locks.", "Name one of its runs.")
    plan = run.plan()
    if is_bundle or plan.matrix.untrusted:
        return trust.confined(run)
    options = dataclasses.replace(plan.matrix.options, only=(), gpus=())
    return dataclasses.replace(plan, matrix=dataclasses.replace(plan.matrix, options=options))


def sandboxed(matrix: Matrix) -> Matrix:
    """A stranger's code never falls back to the local backend by itself."""
    if matrix.untrusted and matrix.options.backend != "local":
        return dataclasses.replace(matrix, options=dataclasses.replace(matrix.options, backend="docker"))
    return matrix


def plan_again(run: Run, old: Plan, matrix: Matrix, ids: set[str], index: Index, host: Host) -> Plan:
    """`matrix` is the stored one under the user's flags, and `ids` are the cells to repeat."""
    matrix, refusals = sandboxed(matrix), dict[str, Skip | None]()
    cells = choose([cell for cell in old.cells if cell.id in ids], matrix.options.only)
    for key in {cell.environment for cell in cells if not cell.skip} if matrix.untrusted else ():
        if (lock := run.lock(key)) and lock.cuda_from:  # the reporter's folder or image is not this host's
            run.save_lock(
                key, lock := dataclasses.replace(lock, cuda_from=table("cuda")["borrowed"].get(lock.cuda, ""))
            )
        refusals[key] = trust.refusal(old.environments[key], lock, index, matrix.options.backend == "local")
    cells = [dataclasses.replace(c, skip=c.skip or refusals.get(c.environment)) for c in cells]
    cells = [_on_this_host(cell, host) if cell.on_gpu and not cell.skip else cell for cell in cells]
    scenarios = {name: _located(scenario, run, matrix) for name, scenario in old.scenarios.items()}
    return Plan(
        matrix,
        {name: scenario for name, scenario in scenarios.items() if any(cell.scenario == name for cell in cells)},
        {cell.environment: old.environments[cell.environment] for cell in cells if not cell.skip},
        tuple({(cell.scenario, *cell.axes.items()): cell for cell in cells}.values()),
        host,
        datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    )


def _located(scenario: Scenario, run: Run, matrix: Matrix) -> Scenario:
    """The stored scripts are what runs. The files around them come from the original folder, if it is still there."""
    folder = matrix.options.project or scenario.folder
    return dataclasses.replace(
        scenario, folder=folder if Path(folder).is_dir() else str(run.script_folder(scenario).resolve())
    )


def _on_this_host(cell: Cell, host: Host) -> Cell:
    if not host.cards:
        return dataclasses.replace(cell, skip=host.no_gpu)
    card = next((card for card in host.cards if card.model == cell.axes.get("gpu")), host.cards[0])
    cell = dataclasses.replace(cell, axes=cell.axes | {"gpu": card.model}, notes=())
    if cell.axes.get("cuda") not in table("cuda")["cuda"]:
        return cell
    found = compatibility.check_card(cell.axes["tensorflow"], cell.axes["cuda"], cell.axes["cudnn"], host.driver, card)
    skip = Skip("incompatible", found.blocker) if found.blocker else None
    return dataclasses.replace(cell, skip=skip, notes=found.notes, compiles_ptx=found.compiles_ptx)


def under_new_axes(run: Run) -> tuple[Matrix, dict[str, Scenario]]:
    """A bundle as a target: its scripts, options, variables and parameters, but not its versions."""
    plan = trust.confined(run)
    scenarios = {
        name: dataclasses.replace(s, requires=trust.requirements_of(plan, name)) for name, s in plan.scenarios.items()
    }
    keys = dict.fromkeys(key for cell in plan.cells for key in cell.axes if key.startswith(("env.", "param.")))
    axes = {key: tuple(dict.fromkeys(cell.axes[key] for cell in plan.cells if key in cell.axes)) for key in keys}
    options = dataclasses.replace(plan.matrix.options, reference=())
    return dataclasses.replace(
        plan.matrix, options=options, axes=axes, exclude=(), known=(), scenarios=tuple(scenarios)
    ), scenarios
