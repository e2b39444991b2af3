"""Building a matrix's environments, without running anything in them."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from tfmatrix.engine.environments import BUILDERS, Environments
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.report.text import settings
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import Exit
from tfmatrix.workflows.request import Workload


@dataclass(frozen=True)
class Build:
    """What became of one environment. The fields that are not None are the keys of `build --json`."""

    axes: dict[str, str]
    status: Literal["ready", "skip", "error"]
    backend: str | None = None
    location: str | None = None
    notes: tuple[str, ...] | None = None
    kind: str | None = None
    message: str | None = None


def build_environments(context: Context, workload: Workload) -> list[Build]:
    index = Index(context)
    plan = workload.plan(index, any_host=True)
    with contextlib.closing(Environments(index, plan)) as environments, ThreadPoolExecutor(BUILDERS) as pool:
        build_one = functools.partial(_build, environments, plan)
        builds = list(pool.map(build_one, plan.environments))
    return builds + _skips(plan)


def build_status(builds: Sequence[Build]) -> Exit:
    """To have built nothing is no success."""
    statuses = {build.status for build in builds}
    if "ready" in statuses and "error" not in statuses:
        return Exit.OK
    return Exit.ERROR


def _build(environments: Environments, plan: Plan, key: str) -> Build:
    cell = next(cell for cell in plan.cells if cell.environment == key)
    try:
        with contextlib.ExitStack() as hold:
            held = environments.prepare(key, plan.environments[key], hold)
    except CellError as error:
        return _not_built(cell, error)
    return _built(cell, held)


def _not_built(cell: Cell, error: CellError) -> Build:
    axes = _environment_axes(cell)
    if error.kind == Kind.INCOMPATIBLE:
        return Build(axes, "skip", kind=error.kind, message=error.message)
    return Build(axes, "error", kind=error.kind, message=error.message)


def _built(cell: Cell, held: HeldEnvironment) -> Build:
    environment = held.environment
    notes = tuple(cell.notes)
    if environment.lock:
        notes += tuple(environment.lock.notes)
    axes = _environment_axes(cell) | held.labels
    build = Build(axes, "ready", held.backend.name, environment.location, notes)

    check = environment.check
    if check.error and not check.needs_driver:
        message = f"TensorFlow does not import: {_last_error(check.error)}"
        return dataclasses.replace(build, status="error", kind=Kind.IMPORT, message=message)
    return build


def _last_error(output: str) -> str:
    """The last line that names an error, or all of the output if none does."""
    for line in reversed(output.splitlines()):
        if "Error" in line:
            return line
    return output


def _skips(plan: Plan) -> list[Build]:
    """The cells that share an environment and a reason are reported once."""
    skips = {}
    for cell in plan.cells:
        if cell.skip:
            axes = _environment_axes(cell)
            reason = cell.skip.reason
            skips[settings(axes), reason] = Build(axes, "skip", message=reason)
    return list(skips.values())


def _environment_axes(cell: Cell) -> dict[str, str]:
    return {key: value for key, value in cell.axes.items() if group_of(key) is None}
