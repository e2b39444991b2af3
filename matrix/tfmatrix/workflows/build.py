"""Building a matrix's environments, without running anything in them, and moving them between hosts."""

import contextlib
import dataclasses
import functools
import shlex
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tfmatrix.engine.environments import BUILDERS, Environments
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.shipment import Shipment, ShippedEnvironment
from tfmatrix.report.text import settings
from tfmatrix.runtime import usage
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.util import units
from tfmatrix.util.errors import Exit, UserError
from tfmatrix.workflows.overrides import Overrides, overridden
from tfmatrix.workflows.request import Workload
from tfmatrix.workflows.shipping import exporting, importing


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


def build_environments(context: Context, workload: Workload, export_to: Path | None = None) -> list[Build]:
    if export_to:
        exporting.check_target(export_to)
    index = Index(context)
    plan = workload.plan(index, any_host=True)
    if export_to:
        _require_locks(plan)
    with contextlib.closing(Environments(index, plan)) as environments:
        builds = _build_all(environments, plan)
        if export_to:
            _export(environments, plan, builds, export_to)
    return [*builds.values(), *_skips(plan)]


def import_environments(context: Context, source: Path, overrides: Overrides) -> list[Build]:
    """Take in a file of `--export`, and build what it holds on this host's backend."""
    matrix = overridden(Matrix(), overrides)
    if matrix.axes:
        raise UserError("--import builds what the file holds, so it takes no versions.", "Leave them out.")
    index = Index(context)
    with contextlib.ExitStack() as stack, usage.holding(stack):
        plan = _plan_of(importing.take_in(index, source), matrix)
        environments = stack.enter_context(contextlib.closing(Environments(index, plan)))
        return list(_build_all(environments, plan).values())


def _plan_of(shipment: Shipment, matrix: Matrix) -> Plan:
    options = dataclasses.replace(
        matrix.options, base_image=shipment.base_image, system_packages=shipment.system_packages
    )
    specs = {str(number): each.spec for number, each in enumerate(shipment.environments)}
    cells = [Cell(key, "", each.axes, key) for key, each in zip(specs, shipment.environments, strict=True)]
    return Plan(dataclasses.replace(matrix, options=options), {}, specs, tuple(cells))


def _build_all(environments: Environments, plan: Plan) -> dict[str, Build]:
    with ThreadPoolExecutor(BUILDERS) as pool:
        builds = pool.map(functools.partial(_build, environments, plan), plan.environments)
        return dict(zip(plan.environments, builds, strict=True))


def _require_locks(plan: Plan) -> None:
    if not all(spec.tensorflow for spec in plan.environments.values()):
        problem = "--export moves the environments that tfmatrix builds, and not --image or --interpreter."
        raise UserError(problem, "Copy those yourself, as `docker save` does.")


def _export(environments: Environments, plan: Plan, builds: dict[str, Build], target: Path) -> None:
    """One in which TensorFlow does not import goes too, since that is a result of its cells."""
    notice = environments.context.events.notice
    unbuilt = [build for build in builds.values() if build.status == "error" and not build.location]
    keys = [key for key, build in builds.items() if build.location]
    if unbuilt or not keys:
        notice(f"{target} is not written, since an environment did not build.")
        return
    shipped = []
    for key in keys:
        spec = plan.environments[key]
        shipped.append(ShippedEnvironment(builds[key].axes, spec, environments.locker.lock(spec)))
    size = exporting.export(environments, shipped, target)
    notice(f"Wrote {target}, {units.size(size)}. On the other host: tfmatrix build --import {shlex.quote(target.name)}")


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
