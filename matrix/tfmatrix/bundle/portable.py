"""A bundle's Dockerfiles, with which someone who has no tfmatrix can see the failure."""

import dataclasses
import shutil

from tfmatrix.backends.containers.dockerfiles import portable
from tfmatrix.bundle.issue import worst_first
from tfmatrix.model.grid import Grid
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.store.run import Run
from tfmatrix.subjects.table import kind_of
from tfmatrix.util.files import write_atomic

MOST_REPEATED_BYTES = 10_000_000
"""If the environments' copies of a project would come to more, only the reported cell's gets one."""


def write_dockerfiles(run: Run, plan: Plan, grid: Grid) -> str:
    """Give each locked environment a Dockerfile that runs its worst cell.

    Returns the folder whose Dockerfile shows the report's failure, or nothing if that cell has no lock.
    """
    cells = {cell.id: cell for cell in plan.cells}
    ranked = [cells[result.cell] for result in (*worst_first(grid.cells), *grid.cells)]
    worst_by_environment: dict[str, Cell] = {}
    for cell in ranked:
        worst_by_environment.setdefault(cell.environment, cell)
    project_bytes = sum(path.stat().st_size for path in run.folder.glob("scripts/**/*") if path.is_file())
    is_small = project_bytes * len(worst_by_environment) <= MOST_REPEATED_BYTES
    for cell in worst_by_environment.values():
        _write_build_folder(run, plan, cell, with_scripts=is_small or cell is ranked[0])

    key = ranked[0].environment
    if run.lock(key) is None:
        return ""
    return str(run.environment_folder(key).relative_to(run.folder))


def _write_build_folder(run: Run, plan: Plan, cell: Cell, with_scripts: bool) -> None:
    """`docker build` sees only its own folder, so the scripts and the project's files are copied there."""
    lock = run.lock(cell.environment)
    if lock is None:
        return
    scenario = plan.scenarios[cell.scenario]
    folder = run.environment_folder(cell.environment)
    command = []
    if scenario.sources and with_scripts:
        shutil.copytree(run.script_folder(scenario), folder / "scripts")
        command = _command(scenario, cell, plan.matrix.options.args)
    options = plan.matrix.options
    if scenario.bundled:
        options = dataclasses.replace(options, setup=None)
    write_atomic(folder / "Dockerfile", portable(lock, options, command))


def _command(scenario: Scenario, cell: Cell, args: tuple[str, ...]) -> list[str]:
    variables = [f"{name}={value}" for name, value in cell.variables.items()]
    if scenario.in_project:
        variables.insert(0, "PYTHONPATH=.:src")
    parameters = [f"--{name}={value}" for name, value in cell.parameters.items()]
    command = ["python", *kind_of(scenario).python_words, scenario.entry, *parameters, *args]
    if variables:
        return ["env", *variables, *command]
    return command
