"""Resuming a run. Its finished attempts are kept only if they were of the same scripts, judged by the same rules."""

import dataclasses
from pathlib import Path

from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Plan
from tfmatrix.util.errors import UserError

FREE_TO_CHANGE = ("jobs", "only", "keep", "repeat", "backend", "gpus", "warm")
"""Options that `--resume` may change, since no finished attempt depends on them."""
START_AFRESH = "Put that back, or start a new run in another folder."


def resumed_plan(old: Plan, new: Plan, folder: Path) -> Plan:
    """The new plan, with all that the old one had. Raises UserError if the two cannot share the run in `folder`."""
    if old.is_a_crossload != new.is_a_crossload:
        raise UserError(
            f"The run in {folder} was begun by another command.", "Repeat that one, or name another folder."
        )
    _check_scripts(old, new, folder)
    _check_options(old.matrix.options, new.matrix.options, folder)
    if old.backend != new.backend:
        raise UserError(f"The run in {folder} used the {old.backend} backend.", f"Add --backend {old.backend}.")
    _check_requirements(old, new, folder)

    cells = {cell.id: cell for cell in old.cells}
    for cell in new.cells:
        if cell.id not in cells or cells[cell.id].skip:
            cells[cell.id] = cell
        elif cell.loads_from:  # A further version may have made the labels longer.
            cells[cell.id] = dataclasses.replace(cells[cell.id], axes=cell.axes)
    shard = None
    if new.shard == old.shard:
        shard = new.shard
    return dataclasses.replace(
        new,
        scenarios=old.scenarios | new.scenarios,
        environments=old.environments | new.environments,
        cells=tuple(cells.values()),
        created=old.created,
        shard=shard,
    )


def _check_scripts(old: Plan, new: Plan, folder: Path) -> None:
    for name, scenario in new.scenarios.items():
        if name not in old.scenarios:
            continue
        differences = old.scenarios[name].sources.items() ^ scenario.sources.items()
        changed = sorted(path for path, _ in differences)
        if changed:
            raise UserError(f"{changed[0]} has changed since the run in {folder} began.", START_AFRESH)


def _check_options(old: Options, new: Options, folder: Path) -> None:
    for field in dataclasses.fields(Options):
        before = getattr(old, field.name)
        now = getattr(new, field.name)
        if before != now and field.name not in FREE_TO_CHANGE:
            raise UserError(f"The run in {folder} had {field.name} = {before!r}, not {now!r}.", START_AFRESH)


def _check_requirements(old: Plan, new: Plan, folder: Path) -> None:
    """Only the date may differ, since a cell keeps the environment that it began with."""
    begun = {cell.id: cell for cell in old.cells if not cell.skip}
    for cell in new.cells:
        if cell.skip or cell.id not in begun:
            continue
        before = old.environments[begun[cell.id].environment]
        now = new.environments[cell.environment]
        if dataclasses.replace(before, as_of=now.as_of) != now:
            raise UserError(f"The requirements have changed since the run in {folder} began.", START_AFRESH)
