"""The square grid of `crossload`: a loading cell in each environment, for each saving cell."""

import dataclasses
from collections.abc import Sequence

from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.crossload import SAVED_BY
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.plan.cells import cell_id
from tfmatrix.plan.only import choose
from tfmatrix.plan.planner import MOST_CELLS
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import digest

FOLLOW_THE_OTHERS = ("python", "cuda", "cudnn", "gpu")
"""These mostly move with another axis, so a label has them only where it needs them."""


def crossed(plan: Plan, saving: str, loading: str, only: Sequence[str]) -> Plan:
    """`plan` has one cell of each of the two scenarios in each environment."""
    savers = [dataclasses.replace(cell, saves=True) for cell in plan.cells if cell.scenario == saving]
    loaders = [cell for cell in plan.cells if cell.scenario == loading]
    if not savers or not loaders:
        raise UserError("[[exclude]] leaves nothing to save, or nothing to load.", "Remove one of its entries.")
    count = len(savers) * (len(loaders) + 1)
    if count > MOST_CELLS:
        raise UserError(f"This grid has {count:,} cells, and the limit is {MOST_CELLS:,}.", "Give fewer values.")

    cells = list(savers)
    for saver, label in zip(savers, _labels(savers), strict=True):
        cells += [_loading_from(saver, label, loader) for loader in loaders if _share_parameters(saver, loader)]
    chosen = with_what_they_need(choose(cells, only), cells)
    keys = {cell.environment for cell in chosen}
    environments = {key: spec for key, spec in plan.environments.items() if key in keys}
    return dataclasses.replace(plan, cells=tuple(chosen), environments=environments)


def with_what_they_need(chosen: Sequence[Cell], cells: Sequence[Cell]) -> list[Cell]:
    """A loading cell needs its saving cell, and the cell that loads the same model where it was saved."""
    ids = {cell.id for cell in chosen}
    savers = {cell.loads_from for cell in chosen if cell.loads_from}
    return [cell for cell in cells if cell.id in ids | savers or (cell.loads_at_home and cell.loads_from in savers)]


def _share_parameters(saver: Cell, loader: Cell) -> bool:
    """A parameter that both scripts take, such as the format, must have one value."""
    return all(loader.parameters.get(name, value) == value for name, value in saver.parameters.items())


def _loading_from(saver: Cell, label: str, loader: Cell) -> Cell:
    environment = loader.environment
    if saver.skip:
        environment = ""
    return dataclasses.replace(
        loader,
        id=f"{cell_id(loader.scenario, loader.axes)}-from-{digest(saver.id, length=6)}",
        axes=loader.axes | {SAVED_BY: label},
        environment=environment,
        skip=loader.skip or saver.skip,
        loads_from=saver.id,
        loads_at_home=_setting(saver) == _setting(loader),
    )


def _setting(cell: Cell) -> dict[str, str]:
    return {key: value for key, value in cell.axes.items() if not AxisGroup.PARAMETER.holds(key)}


def _labels(savers: Sequence[Cell]) -> list[str]:
    """Each saving cell's TensorFlow, and whatever else tells it from the others."""
    every_key = dict.fromkeys(key for saver in savers for key in saver.axes)
    varying = [key for key in every_key if len({saver.axes.get(key) for saver in savers}) > 1]
    short = [_label(saver, [key for key in varying if key not in FOLLOW_THE_OTHERS]) for saver in savers]
    if len(set(short)) == len(savers):
        return short
    return [_label(saver, varying) for saver in savers]


def _label(saver: Cell, keys: Sequence[str]) -> str:
    words = []
    for key, value in saver.axes.items():
        if key in ("tensorflow", "image", "interpreter"):
            words.append(value)
        elif key in keys:
            words.append(f"{key}:{value}")
    return "/".join(words)
