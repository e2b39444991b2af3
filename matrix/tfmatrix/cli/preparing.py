"""`plan`, `build` and `shell`."""

import contextlib
import dataclasses
import os
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tfmatrix.backends.base import Bind, Launch, layered
from tfmatrix.cli.console import attended, print_json
from tfmatrix.cli.terminal import show_grid
from tfmatrix.config.cluster import host_for
from tfmatrix.engine.environments import BUILDERS, Environments
from tfmatrix.gpu.cards import Cards
from tfmatrix.judge.verdict import planned
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.grid import Grid
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.mounts import parse_mount
from tfmatrix.model.plan import Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.planner import make_plan
from tfmatrix.report.text import clean, one_line, settings
from tfmatrix.resolve.estimate import estimate_download
from tfmatrix.sources.index import Index
from tfmatrix.store import formats
from tfmatrix.util import units
from tfmatrix.util.errors import Exit, UserError
from tfmatrix.watch.workspace import workspace
from tfmatrix.workflows.request import requested, with_flags


def plan(targets: Sequence[str], as_json: bool, **values: Any) -> Exit:
    with contextlib.ExitStack() as stack:
        matrix, scenarios = requested(targets, values, stack)
        index = Index(stack.enter_context(attended()))
        made = make_plan(matrix, index, host_for(matrix), scenarios=scenarios)
        size, unlocked = estimate_download(index, made.environments.values())
    made = dataclasses.replace(made, backend=matrix.options.backend)
    grid = Grid(
        name=matrix.name, created=made.created, hosts=(made.host,), cells=tuple(planned(made, c) for c in made.cells)
    )
    if as_json:
        print_json(formats.GRID.document(grid) | {"download_bytes": size, "download_is_estimate": bool(unlocked)})
    else:
        show_grid(grid, None)
        download = f"about {units.size(size)}" if unlocked else units.size(size) if size else "nothing"
        print(f"{units.plural(len(made.environments), 'environment')}; {download} to download.")
    return Exit.OK


def build(targets: Sequence[str], as_json: bool, **values: Any) -> Exit:
    with contextlib.ExitStack() as stack:
        matrix, scenarios = requested(targets, values, stack)
        index = Index(stack.enter_context(attended()))
        made = make_plan(matrix, index, host_for(matrix), any_host=True, scenarios=scenarios)
        with contextlib.closing(Environments(index, made)) as environments, ThreadPoolExecutor(BUILDERS) as pool:
            rows = list(pool.map(lambda key: _built(environments, made, key), made.environments))
    skips = {(settings(_environment_axes(cell.axes)), cell.skip.reason): cell for cell in made.cells if cell.skip}
    rows += [
        {"axes": _environment_axes(cell.axes), "status": "skip", "message": why} for (_, why), cell in skips.items()
    ]
    if as_json:
        print_json({"format": 1, "environments": rows})
    for row in () if as_json else rows:
        print(one_line(f"{row['status']}: {settings(row['axes'])}: {row.get('message') or row['location']}"))
        print("".join(f"  {one_line(note)}\n" for note in row.get("notes", ())), end="")
    statuses = {row["status"] for row in rows}
    return Exit.OK if "ready" in statuses and "error" not in statuses else Exit.ERROR


def _environment_axes(axes: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in axes.items() if not key.startswith(("param.", "env."))}


def _built(environments: Environments, made: Plan, key: str) -> dict[str, Any]:
    cell = next(cell for cell in made.cells if cell.environment == key)
    axes = _environment_axes(cell.axes)
    try:
        with contextlib.ExitStack() as hold:
            ready = environments.prepare(key, made.environments[key], hold)
    except CellError as error:
        status = "skip" if error.kind == "incompatible" else "error"
        return {"axes": axes, "status": status, "kind": error.kind, "message": error.message}
    check, lock = ready.environment.check, ready.environment.lock
    row = {"axes": axes | ready.labels, "status": "ready", "backend": ready.backend.name}
    row |= {"location": ready.environment.location, "notes": [*cell.notes, *(lock.notes if lock else ())]}
    if check.error and not check.needs_driver:
        errors = [line for line in check.error.splitlines() if "Error" in line] or [check.error]
        row |= {"status": "error", "kind": "import", "message": f"TensorFlow does not import: {errors[-1]}"}
    return row


def shell(rest: Sequence[str], **values: Any) -> int:
    matrix = with_flags(Matrix(), values)
    host, options = host_for(matrix), matrix.options
    if "device" not in matrix.axes and host.cards:
        matrix = dataclasses.replace(matrix, axes=matrix.axes | {"device": ("gpu",), "gpu": (host.cards[0].model,)})
    here = Path(options.project or ".").resolve()
    with contextlib.ExitStack() as stack:
        with attended() as context:
            index = Index(context)
            scenarios = {"shell": Scenario("shell", "script", "", str(here))}
            made = make_plan(matrix, index, host, any_host=True, scenarios=scenarios)
            if len(made.cells) > 1:
                raise UserError(f"These flags name {len(made.cells)} environments.", "Give one value for each axis.")
            cell = made.cells[0]
            if cell.skip:
                raise UserError(clean(cell.skip.reason))
            environments = stack.enter_context(contextlib.closing(Environments(index, made)))
            ready = environments.prepare(cell.environment, made.environments[cell.environment], stack)
            card = (
                stack.enter_context(Cards(context, host.cards).hold(cell.axes["gpu"])) if "gpu" in cell.axes else None
            )
            if cell.on_gpu and not card:
                context.events.notice(f"This shell has no GPU: {host.no_gpu_because}")
        space = stack.enter_context(workspace(context, ready.backend))
        in_docker = ready.backend.name == "docker"
        cwd = space.inside("work") if in_docker else str(here)
        mounts = [parse_mount(text) for text in options.data]
        if not in_docker and (mounts or not options.network or options.memory):
            raise UserError("In a shell, --data, --no-network and --memory need Docker.", "Add --backend docker.")
        launch = Launch(
            rest or ("bash",),
            space.scratch,
            cwd,
            layered(space.variables() | {"TERM": os.environ.get("TERM", "dumb")}, cell.variables),
            [Bind(here, cwd, True), *(Bind(m.source, str(Path(cwd, m.target)), m.writable) for m in mounts)],
            units.parse_size(options.memory) if options.memory else None,
            options.network,
            card.uuid if card else None,
        )
        signal.signal(signal.SIGINT, lambda *_: context.stop.set())  # a local shell handles Ctrl-C for itself
        return ready.backend.interact(ready.environment, launch)
