"""What a bundle's plan and locks may ask of this host: to run scripts in a container, and nothing else."""

import dataclasses
import re
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement

from tfmatrix.bundle.unpacking import stays_inside
from tfmatrix.config.axes import axis_key
from tfmatrix.config.options import check_image, check_option
from tfmatrix.model.lock import Archive, CondaPackage, Lock
from tfmatrix.model.matrix import Options, Slurm
from tfmatrix.model.plan import Cell, EnvironmentSpec, Plan, Skip
from tfmatrix.model.scenario import Scenario
from tfmatrix.sources.downloads import FILES
from tfmatrix.sources.index import Index
from tfmatrix.sources.settings import CONDA_FORGE
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import table

OF_THIS_HOST = ("backend", "base_image", "jobs", "project", "requirements", "data", "keep", "gpus", "cuda_from", "only")
"""Options that name or choose something of the host's. Only the user's own flags set them."""
WORD = re.compile(r"[A-Za-z0-9_][\w.+!-]*", re.ASCII)
ACCEPT = "If you trust it, add --backend local."


def confined(run: Run) -> Plan:
    """The bundle's plan, with its scripts in the unpacked folder and no reach beyond it."""
    plan = run.plan()
    try:
        options = dataclasses.replace(plan.matrix.options, **{key: getattr(Options(), key) for key in OF_THIS_HOST})
        for field in dataclasses.fields(options):
            if (value := getattr(options, field.name)) is not None:
                check_option(field.name, value)
        options = dataclasses.replace(options, requires=_from_the_index(options.requires))
        options = dataclasses.replace(options, system_packages=check_option("system_packages", options.system_packages))
        scenarios = {name: _scenario(run, name, scenario) for name, scenario in plan.scenarios.items()}
        for cell in plan.cells:
            _check_cell(cell, plan)
    except UserError as error:
        raise UserError(f"This bundle is not valid: {error.problem}", "Ask for a new one.") from None
    matrix = dataclasses.replace(plan.matrix, options=options, untrusted=True, places={}, include=(), scenarios=())
    matrix = dataclasses.replace(matrix, slurm=Slurm(), submit=False, shard=None)
    return dataclasses.replace(plan, matrix=matrix, scenarios=scenarios)


def _from_the_index(lines: tuple[str, ...]) -> tuple[str, ...]:
    try:
        parsed = [Requirement(line) for line in lines]
    except InvalidRequirement as error:
        raise UserError(str(error).splitlines()[0]) from None
    return tuple(str(requirement) for requirement in parsed if not requirement.url)


def _scenario(run: Run, name: str, scenario: Scenario) -> Scenario:
    folder = run.script_folder(scenario)
    if name != scenario.name or not all(map(stays_inside, (*scenario.sources, scenario.entry))):
        raise UserError(f"the scenario {name!r} names a path outside its folder.")
    if missing := [source for source in scenario.sources if not (folder / source).is_file()]:
        raise UserError(f"{missing[0]!r} is missing from it.")
    folder.mkdir(parents=True, exist_ok=True)
    return dataclasses.replace(scenario, folder=str(folder), requires=_from_the_index(scenario.requires))


def _check_cell(cell: Cell, plan: Plan) -> None:
    if cell.scenario not in plan.scenarios or not (cell.skip or cell.environment in plan.environments):
        raise UserError(f"the cell {cell.id!r} has no scenario or environment.")
    for key in cell.axes:
        if key.startswith(("env.", "param.")):
            axis_key(key)  # refuses the variables that choose cards
    if image := cell.environment and not cell.skip and plan.environments[cell.environment].image:
        check_image(image)


def requirements_of(plan: Plan, scenario: str) -> tuple[str, ...]:
    """What the bundle's run installed from the project's own lists, for running its scripts under new axes."""
    keys = (
        cell.environment for cell in plan.cells if cell.scenario == scenario and cell.environment in plan.environments
    )
    return _from_the_index(tuple(dict.fromkeys(line for key in keys for line in plan.environments[key].loose)))


def refusal(wanted: EnvironmentSpec, lock: Lock | None, index: Index, on_host: bool) -> Skip | None:
    """Why an environment of the bundle's is not built here. With `on_host`, the user has accepted its code anyway."""
    if wanted.interpreter:
        return Skip("incompatible", "This cell used an interpreter on the reporter's own machine.")
    if wanted.image:
        return None
    if lock is None or not wanted.tensorflow:
        return Skip("incompatible", "The bundle has no lock for this cell.")
    words = (lock.tensorflow, lock.distribution, lock.python, lock.as_of, lock.cuda or "0", lock.cudnn or "0")
    if (
        not all(map(WORD.fullmatch, words))
        or not re.fullmatch(r"3\.\d+", lock.python)
        or not re.fullmatch(r"\d{4}-\d\d-\d\d", lock.as_of)
    ):
        raise UserError("This bundle is not valid: a lock names a version that is not one.", "Ask for a new one.")
    for archive in lock.archives:
        if not _is_public(archive):
            return Skip(
                "incompatible", f"Its lock takes {archive.name!r} from somewhere other than PyPI or conda-forge."
            )
    if on_host:
        return None
    facts = table("packages")["bundles"]
    if odd := [package.name for package in lock.interpreter if not re.fullmatch(facts["interpreter"], package.name)]:
        return Skip("incompatible", f"Its lock adds {odd[0]} to Python, which runs on this host. {ACCEPT}")
    for source in (package for package in lock.packages if package.is_source):
        listed = (file for files in index.project(source.name).releases.values() for file in files)
        if source.name not in facts["sources"] or all(file.sha256 != source.sha256 for file in listed):
            return Skip("incompatible", f"Its lock would build {source.name} from source on this host. {ACCEPT}")
    return None


def _is_public(archive: Archive) -> bool:
    if not all(map(WORD.fullmatch, (archive.name, archive.version, archive.filename))) or not re.fullmatch(
        r"[0-9a-f]{64}", archive.sha256
    ):
        return False
    if isinstance(archive, CondaPackage):
        named = archive.filename.rsplit("-", 2)[0] == archive.name and archive.subdir in ("linux-64", "noarch")
        return named and archive.url == f"{CONDA_FORGE}/{archive.subdir}/{archive.filename}"
    return bool(
        re.fullmatch(rf"{re.escape(FILES)}(/\w[\w.-]*){{3}}/{re.escape(archive.filename)}", unquote(archive.url))
    )
