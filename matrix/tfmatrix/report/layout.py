"""Which axes make the rows and the columns. Each result gets a place of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.model.grid import Result
from tfmatrix.model.selectors import ALIASES, axis_order
from tfmatrix.report.text import short_key
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError, suggest

Place = tuple[str, ...]


@dataclass(frozen=True)
class Choice:
    """`--rows` and `--columns`."""

    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    row_keys: tuple[str, ...]
    column_keys: tuple[str, ...]
    rows: tuple[Place, ...]
    columns: tuple[Place, ...]
    at: dict[tuple[Place, Place], Result]
    constant: dict[str, str]

    def row_label(self, row: Place) -> str:
        return " ".join(_words(self.row_keys, row)) or "all"

    def column_label(self, column: Place) -> list[str]:
        return _words(self.column_keys, column) or ["verdict"]


def _words(keys: Sequence[str], place: Place) -> list[str]:
    forms = {"tensorflow": "TF {}", "python": "py {}", "cuda": "CUDA {}", "cudnn": "cuDNN {}"}
    bare = ("scenario", "device", "gpu", "image", "interpreter")
    return [
        value if key in bare else forms[key].format(value) if key in forms else f"{short_key(key)}={value}"
        for key, value in zip(keys, place, strict=True)
        if value != ABSENT
    ]


ABSENT = "\0"


def value_of(result: Result, key: str) -> str:
    return result.scenario if key == "scenario" else result.axes.get(key, ABSENT)


def lay_out(results: Sequence[Result], choice: Choice = Choice(), most_columns: int = 12) -> Layout:
    keys = ["scenario", *sorted(dict.fromkeys(key for result in results for key in result.axes), key=axis_order)]
    values = {key: {value_of(result, key) for result in results} for key in keys}
    varying = [key for key in keys if len(values[key]) > 1]
    rows, columns = ([_named(word, keys) for word in words] for words in (choice.rows, choice.columns))
    if both := set(rows) & set(columns):
        raise UserError(f"{both.pop()} is in both --rows and --columns.", "Name it once.")
    rest = [key for key in keys if key not in (*rows, *columns) and (key in varying or key == "scenario")]
    if columns:
        rows += rest
    elif rows:
        columns += rest
    else:
        rows = [key for key in rest if key == "scenario" or key.startswith(("param.", "env."))]
        columns = [key for key in rest if key not in rows] or [key for key in keys if key == "tensorflow"]
        rows, columns = _narrowed(results, rows, columns, most_columns)
    places = [tuple(tuple(value_of(r, key) for key in side) for side in (rows, columns)) for r in results]
    first = {name: number for number, name in reversed(list(enumerate(r.scenario for r in results)))}

    def ordered(side: list[str], found: set[Place]) -> tuple[Place, ...]:
        def rank(place: Place) -> list[object]:
            return [first[v] if key == "scenario" else versions.natural(v) for key, v in zip(side, place, strict=True)]

        return tuple(sorted(found, key=rank))

    return Layout(
        tuple(rows),
        tuple(columns),
        ordered(rows, {row for row, _ in places}),
        ordered(columns, {column for _, column in places}),
        {(row, column): result for (row, column), result in zip(places, results, strict=True)},
        {key: next(iter(values[key])) for key in keys if key not in (*rows, *columns)},
    )


def _narrowed(results: Sequence[Result], rows: list[str], columns: list[str], most: int) -> tuple[list[str], list[str]]:
    """A page scrolls down more easily than across, so a grid that is too wide is turned, or its axes moved."""

    def count(keys: Sequence[str]) -> int:
        return len({tuple(value_of(result, key) for key in keys) for result in results})

    if count(columns) <= most:
        return rows, columns
    if count(rows) <= most:
        return columns, rows
    while columns and count(columns) > most:
        widest = max(columns, key=lambda key: count([key]))
        rows, columns = [*rows, widest], [key for key in columns if key != widest]
    return rows, columns


def _named(word: str, keys: Sequence[str]) -> str:
    word = ALIASES.get(word, word.removeprefix("with."))
    found = next((key for key in keys if word in (key, short_key(key))), None)
    if found is None:
        raise UserError(f"This grid has no axis {word}.", suggest(word, keys))
    return found
