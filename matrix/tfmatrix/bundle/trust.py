"""What a bundle's plan may ask of this host: to run scripts in a container, and nothing else."""

import dataclasses
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement

from tfmatrix.bundle.unpacking import stays_inside
from tfmatrix.config.axes import axis_key
from tfmatrix.config.options import check_image, check_option
from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.matrix import Options, Slurm
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.store.run import Run
from tfmatrix.subjects.table import kind_of
from tfmatrix.util.errors import UserError

OF_THIS_HOST = ("backend", "base_image", "jobs", "project", "requirements", "data", "keep", "gpus", "cuda_from", "only")
"""Options that name or choose something of the host's. Only the user's own flags set them."""


def confined(run: Run) -> Plan:
    """The bundle's plan, with its scripts in the unpacked folder and no reach beyond it."""
    plan = run.plan()
    try:
        options = _confined_options(plan.matrix.options)
        scenarios = {name: _confined_scenario(run, name, scenario) for name, scenario in plan.scenarios.items()}
        for cell in plan.cells:
            _check_cell(cell, plan)
    except UserError as error:
        raise invalid_bundle(error.problem) from None
    matrix = dataclasses.replace(
        plan.matrix,
        options=options,
        untrusted=True,
        places={},
        include=(),
        scenarios=(),
        slurm=Slurm(),
        submit=False,
        shard=None,
    )
    return dataclasses.replace(plan, matrix=matrix, scenarios=scenarios)


def invalid_bundle(problem: str) -> UserError:
    return UserError(f"This bundle is not valid: {problem}", "Ask for a new one.")


def _confined_options(options: Options) -> Options:
    """The host's own options go back to their defaults, and the others must pass the checks that flags do."""
    defaults = {name: getattr(Options(), name) for name in OF_THIS_HOST}
    options = dataclasses.replace(options, **defaults)
    for name, value in dataclasses.asdict(options).items():
        if value is not None:
            check_option(name, value)
    return dataclasses.replace(
        options,
        requires=_from_the_index(options.requires),
        system_packages=check_option("system_packages", options.system_packages),
    )


def _from_the_index(lines: Iterable[str]) -> tuple[str, ...]:
    """The requirements, without those that name an address or a file."""
    try:
        requirements = [Requirement(line) for line in lines]
    except InvalidRequirement as error:
        first_line = str(error).splitlines()[0]
        raise UserError(first_line) from None
    return tuple(str(requirement) for requirement in requirements if not requirement.url)


def _confined_scenario(run: Run, name: str, scenario: Scenario) -> Scenario:
    kind_of(scenario)  # This refuses a kind of target that does not exist.
    paths = (*scenario.sources, scenario.entry)
    if name != scenario.name or not all(map(stays_inside, paths)):
        raise UserError(f"the scenario {name!r} names a path outside its folder.")
    folder = run.script_folder(scenario)
    for source in scenario.sources:
        if not (folder / source).is_file():
            raise UserError(f"{source!r} is missing from it.")
    folder.mkdir(parents=True, exist_ok=True)
    return dataclasses.replace(scenario, folder=str(folder), requires=_from_the_index(scenario.requires))


def _check_cell(cell: Cell, plan: Plan) -> None:
    lacks_an_environment = not cell.skip and cell.environment not in plan.environments
    if cell.scenario not in plan.scenarios or lacks_an_environment:
        raise UserError(f"the cell {cell.id!r} has no scenario or environment.")
    for key in cell.axes:
        if group_of(key):
            axis_key(key)  # This refuses the variables that choose cards.
    if cell.skip:
        return
    image = plan.environments[cell.environment].image
    if image:
        check_image(image)


def requirements_of(plan: Plan, scenario: str) -> tuple[str, ...]:
    """What the bundle's run installed from the project's own lists, for running its scripts under new axes."""
    lines: list[str] = []
    for cell in plan.cells:
        if cell.scenario == scenario and cell.environment in plan.environments:
            lines += plan.environments[cell.environment].loose
    return _from_the_index(dict.fromkeys(lines))
