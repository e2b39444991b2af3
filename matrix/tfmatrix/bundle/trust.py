"""What a bundle's plan may ask of this host: to run scripts in a container, and nothing else."""

import dataclasses
import os
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement

from tfmatrix.config.axes import axis_key, axis_values
from tfmatrix.config.options import check_image, check_option
from tfmatrix.gpu import compatibility
from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.matrix import Options, Slurm
from tfmatrix.model.plan import Cell, EnvironmentSpec, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.store.run import Run
from tfmatrix.subjects.table import kind_of
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError
from tfmatrix.util.nesting import parse_requirement

SET_BY_THE_BUNDLE = (
    *("args", "module", "requires", "strict_requirements", "setup", "system_packages"),
    *("warm", "repeat", "timeout", "stall", "memory", "steps", "for_seconds", "network"),
    *("watch", "loss", "fail_on", "allow", "slow_ratio", "fail_if", "compare", "seed", "reference", "rtol", "atol"),
)
"""Any other option may name or choose something of the host's, so only the user's own flags set it."""
NO_INTERPRETER = os.devnull
"""Stands for an interpreter on the reporter's machine, whose path could name a program on this one."""
ASK_AGAIN = "Ask for a new one."


def confined(run: Run, bundle: str) -> Plan:
    """The bundle's plan, with its scripts in the unpacked folder and no reach beyond it."""
    plan = run.plan()
    try:
        options = _confined_options(plan.matrix.options)
        scenarios = {name: _confined_scenario(run, scenario) for name, scenario in plan.scenarios.items()}
        environments = {key: _confined_environment(spec) for key, spec in plan.environments.items()}
        for cell in plan.cells:
            _check_cell(cell)
    except UserError as error:
        raise invalid_bundle(error.problem) from None
    matrix = dataclasses.replace(
        plan.matrix,
        options=options,
        untrusted=True,
        bundle=bundle,
        places={},
        include=(),
        scenarios=(),
        slurm=Slurm(),
        submit=False,
        shard=None,
    )
    return dataclasses.replace(plan, matrix=matrix, scenarios=scenarios, environments=environments)


def invalid_bundle(problem: str) -> UserError:
    return UserError(f"This bundle is not valid: {problem}", ASK_AGAIN)


def _confined_options(options: Options) -> Options:
    """The host's own options go back to their defaults, and the others must pass the checks that flags do."""
    options = Options(**{name: getattr(options, name) for name in SET_BY_THE_BUNDLE})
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
        requirements = [parse_requirement(line) for line in lines]
    except InvalidRequirement as error:
        first_line = str(error).splitlines()[0]
        raise UserError(first_line) from None
    return tuple(str(requirement) for requirement in requirements if not requirement.url)


def _confined_scenario(run: Run, scenario: Scenario) -> Scenario:
    kind_of(scenario)  # This refuses a kind of target that does not exist.
    folder = run.script_folder(scenario)
    for source in scenario.sources:
        if not os.path.isfile(folder / source):
            raise UserError(f"{source!r} is missing from it.")
    return dataclasses.replace(
        scenario,
        folder=str(folder),
        requires=_from_the_index(scenario.requires),
        constraints=_from_the_index(scenario.constraints),
    )


def _confined_environment(spec: EnvironmentSpec) -> EnvironmentSpec:
    if spec.image:
        check_image(spec.image)
        return EnvironmentSpec(image=spec.image)
    if spec.interpreter:
        return EnvironmentSpec(interpreter=NO_INTERPRETER)
    return dataclasses.replace(
        spec,
        forced=_from_the_index(spec.forced),
        loose=_from_the_index(spec.loose),
        constraints=_from_the_index(spec.constraints),
        cuda_from=usual_cuda_source(spec.tensorflow, spec.cuda),
    )


def usual_cuda_source(tensorflow: str, cuda: str) -> str:
    """The reporter's CUDA folder or image is not this host's."""
    if not cuda or not versions.try_parse(tensorflow):
        return ""
    return compatibility.build_of(tensorflow).image


def _check_cell(cell: Cell) -> None:
    if cell.saves or cell.loads_from:
        raise UserError("its cells hand files to one another.")
    for key in cell.axes:
        if group_of(key):
            axis_key(key)  # This refuses the variables that choose cards.
            axis_values(key, [cell.axes[key]])
