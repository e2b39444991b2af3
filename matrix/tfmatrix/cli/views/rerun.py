"""A rerun's verdicts beside the earlier ones."""

from dataclasses import dataclass

from tfmatrix.model.grid import Grid, Result
from tfmatrix.report import text


@dataclass(frozen=True)
class _Row:
    before: str
    now: str
    name: str = ""
    has_changed: bool = False


def show_beside_the_old(grid: Grid) -> None:
    rows = [_Row("Before", "Now")]
    rows += map(_row_of, grid.cells)
    before_width = max(len(row.before) for row in rows)
    now_width = max(len(row.now) for row in rows)
    print()
    for row in rows:
        line = f"{row.before:<{before_width}}  {row.now:<{now_width}}  {row.name}"
        if row.has_changed:
            line += "  <- changed"
        print(text.clean(line).rstrip())

    changed = sum(row.has_changed for row in rows)
    if changed:
        print(f"{changed} of {len(grid.cells)} verdicts changed.")
    else:
        print("Every verdict is the same.")


def _row_of(result: Result) -> _Row:
    before = result.previous or "-"
    now = text.word(result)
    name = text.one_line(f"{result.scenario} {text.settings(result.axes)}")
    return _Row(before, now, name, has_changed=before != now)
