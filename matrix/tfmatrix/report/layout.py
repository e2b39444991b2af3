"""Which axes make the rows and the columns. Each result gets a place of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tfmatrix.model.axis_groups import AxisGroup, group_of
from tfmatrix.model.crossload import SAVED_BY
from tfmatrix.model.grid import Result
from tfmatrix.model.selectors import ALIASES, axis_order
from tfmatrix.report.text import short_key
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError, suggest

Place = tuple[str, ...]
"""A row or a column, as its value on each of that side's axes."""

ABSENT = "\0"
"""The value of an axis in a cell that lacks it."""
LABEL_PREFIXES = {"tensorflow": "TF", "python": "py", "cuda": "CUDA", "cudnn": "cuDNN"}
SELF_EXPLAINING_AXES = ("scenario", "device", "gpu", "image", "interpreter")


@dataclass(frozen=True)
class Choice:
    """The axes of the rows and of the columns, such as `--rows` and `--columns` name."""

    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    row_keys: tuple[str, ...]
    column_keys: tuple[str, ...]
    rows: tuple[Place, ...]
    columns: tuple[Place, ...]
    at: dict[tuple[Place, Place], Result]
    """The result at each row and column."""
    constant: dict[str, str]
    """The axes that are on neither side, since every cell has the same value."""

    def row_label(self, row: Place) -> str:
        label = " ".join(_labels(self.row_keys, row))
        return label or "all"

    def column_label(self, column: Place) -> list[str]:
        labels = _labels(self.column_keys, column)
        if labels:
            return labels
        if len(self.columns) > 1:  # These cells lack the axes that the others have, as a skip may lack a Python.
            return [_label(key, ABSENT) for key in self.column_keys]
        return ["verdict"]


def _labels(keys: Sequence[str], place: Place) -> list[str]:
    return [_label(key, value) for key, value in zip(keys, place, strict=True) if value != ABSENT]


def _label(key: str, value: str) -> str:
    if key in SELF_EXPLAINING_AXES:
        return value
    if key in LABEL_PREFIXES:
        return f"{LABEL_PREFIXES[key]} {value}"
    return f"{short_key(key)}={value}"


def axes_of(results: Iterable[Result]) -> list[str]:
    """Every axis that some result has, in the order in which reports show them."""
    seen: dict[str, str] = {}
    for result in results:
        seen.update(result.axes)
    return sorted(seen, key=axis_order)


def lay_out(results: Sequence[Result], choice: Choice = Choice(), most_columns: int = 12) -> Layout:
    keys = ["scenario", *axes_of(results)]
    sides = _sides(results, keys, choice, most_columns)
    at = {}
    for result in results:
        row = _place_of(result, sides.rows)
        column = _place_of(result, sides.columns)
        at[row, column] = result
    unplaced = [key for key in keys if key not in sides.rows + sides.columns]
    return Layout(
        row_keys=sides.rows,
        column_keys=sides.columns,
        rows=_in_order({row for row, _ in at}, sides.rows, results),
        columns=_in_order({column for _, column in at}, sides.columns, results),
        at=at,
        constant={key: _value_of(results[0], key) for key in unplaced},
    )


def _value_of(result: Result, key: str) -> str:
    if key == "scenario":
        return result.scenario
    return result.axes.get(key, ABSENT)


def _place_of(result: Result, keys: Sequence[str]) -> Place:
    return tuple(_value_of(result, key) for key in keys)


def _count_places(results: Sequence[Result], keys: Sequence[str]) -> int:
    return len({_place_of(result, keys) for result in results})


def _sides(results: Sequence[Result], keys: Sequence[str], choice: Choice, most_columns: int) -> Choice:
    """The user's choice, completed so that the scenario and each axis that varies are on one side."""
    rows = tuple(_axis_named(word, keys) for word in choice.rows)
    columns = tuple(_axis_named(word, keys) for word in choice.columns)
    on_both_sides = set(rows) & set(columns)
    if on_both_sides:
        raise UserError(f"{on_both_sides.pop()} is in both --rows and --columns.", "Name it once.")

    needing_a_side = [key for key in keys if key == "scenario" or _count_places(results, [key]) > 1]
    rest = tuple(key for key in needing_a_side if key not in rows + columns)
    if columns:
        return Choice(rows + rest, columns)
    if rows:
        return Choice(rows, rest)

    # What is run goes down the page, and what it runs on goes across.
    rows = tuple(key for key in rest if key == "scenario" or group_of(key))
    if SAVED_BY in rest:  # Variables then belong to the loading environment, as the saving one has them in its label.
        rows = tuple(key for key in rest if key in ("scenario", SAVED_BY) or AxisGroup.PARAMETER.holds(key))
    columns = tuple(key for key in rest if key not in rows)
    if not columns and "tensorflow" in keys:
        columns = ("tensorflow",)
    return _narrowed(results, rows, columns, most_columns)


def _narrowed(results: Sequence[Result], rows: tuple[str, ...], columns: tuple[str, ...], most_columns: int) -> Choice:
    """A page scrolls down more easily than across, so a grid that is too wide is turned, or its axes moved."""
    if _count_places(results, columns) <= most_columns:
        return Choice(rows, columns)
    if _count_places(results, rows) <= most_columns:
        return Choice(rows=columns, columns=rows)
    while columns and _count_places(results, columns) > most_columns:
        widest = max(columns, key=lambda key: _count_places(results, [key]))
        rows += (widest,)
        columns = tuple(key for key in columns if key != widest)
    return Choice(rows, columns)


def _axis_named(word: str, keys: Sequence[str]) -> str:
    name = ALIASES.get(word, word.removeprefix("with."))
    for key in keys:
        if name in (key, short_key(key)):
            return key
    raise UserError(f"This grid has no axis {name}.", suggest(name, keys))


def _in_order(places: set[Place], keys: Sequence[str], results: Sequence[Result]) -> tuple[Place, ...]:
    """Scenarios keep the order in which they ran, and other values ascend."""
    scenario_ranks: dict[str, int] = {}
    for result in results:
        scenario_ranks.setdefault(result.scenario, len(scenario_ranks))

    def rank_of_value(key: str, value: str) -> object:
        if key == "scenario":
            return scenario_ranks[value]
        return versions.natural(value)

    def rank(place: Place) -> list[object]:
        return list(map(rank_of_value, keys, place))

    return tuple(sorted(places, key=rank))
