"""A rerun's verdicts beside the earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.model.grid import Grid, Result
from tfmatrix.report import text


@dataclass(frozen=True)
class _Row:
    before: str
    now: str
    name: str = ""
    has_changed: bool = False


def show_beside_the_old(grid: Grid, earlier: Sequence[Result]) -> None:
    earlier_by_id = {result.id: result for result in earlier}
    rows = [_Row("Before", "Now")]
    rows += [_row_of(result, earlier_by_id.get(result.id)) for result in grid.cells]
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


def _row_of(result: Result, earlier: Result | None) -> _Row:
    before = result.previous or "-"
    now = text.word(result)
    if earlier and _raises_another(earlier, result):
        now += " (another)"
    name = text.one_line(f"{result.scenario} {text.settings(result.axes)}")
    return _Row(before, now, name, has_changed=before != now)


def _raises_another(earlier: Result, result: Result) -> bool:
    """Signatures cannot tell, since a bundle keeps only their digests."""
    if not (earlier.raised and result.raised):
        return False
    return (earlier.raised, earlier.where) != (result.raised, result.where)
