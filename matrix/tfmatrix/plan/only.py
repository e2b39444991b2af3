"""`--only`: choosing some of a plan's cells."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.plan import Cell
from tfmatrix.model.selectors import ALIASES, selects
from tfmatrix.util.errors import UserError


def choose(cells: list[Cell], patterns: Sequence[str]) -> list[Cell]:
    """The cells whose id, scenario or `key=value` holds one of the patterns."""
    if not patterns:
        return list(cells)
    chosen = [cell for cell in cells if _fits_any(cell, patterns)]
    if cells and not chosen:
        problem = f"--only {' '.join(patterns)} matches none of the {len(cells)} cells."
        raise UserError(problem, "List them with `tfmatrix plan`.")
    return chosen


def _fits_any(cell: Cell, patterns: Sequence[str]) -> bool:
    return any(_fits(cell, pattern) for pattern in patterns)


def _fits(cell: Cell, pattern: str) -> bool:
    written, equals, value = pattern.partition("=")
    key = _key_in(cell, written)
    if equals and key:
        return _has_value(cell, key, value)
    anywhere = f"*{pattern}*"
    return fnmatchcase(cell.id, anywhere) or fnmatchcase(cell.scenario, anywhere)


def _key_in(cell: Cell, written: str) -> str | None:
    """The cell's axis that a word names. A parameter or a variable may be named without its prefix."""
    name = ALIASES.get(written, written.removeprefix("with."))
    for key in (name, AxisGroup.PARAMETER.key(name), AxisGroup.VARIABLE.key(name)):
        if key in cell.axes:
            return key
    if name == "scenario":
        return name
    return None


def _has_value(cell: Cell, key: str, value: str) -> bool:
    own_value = cell.axes.get(key, cell.scenario)
    if fnmatchcase(own_value, value):
        return True
    if "*" in value or ".." in value:
        return False
    return selects({key: (value,)}, cell.scenario, cell.axes, cell.asked)
