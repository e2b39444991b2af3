"""The grid, and what went wrong in it, on standard output."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tfmatrix.cli.console import make_console, styled
from tfmatrix.model.grid import Grid, Result
from tfmatrix.report import text
from tfmatrix.report.differences import Diff
from tfmatrix.report.layout import Choice, lay_out

MOST_ROWS = 200
MOST_GROUPS = 30
MOST_PASSES = 8


def show_grid(grid: Grid, folder: Path | None, choice: Choice = Choice()) -> None:
    console = make_console()
    console.print()
    for explanation in grid.explanations[:MOST_GROUPS]:
        console.print(text.clean(explanation.text), soft_wrap=True)
    if grid.explanations:
        console.print()
    _table(console, grid.cells, choice)
    _troubles(console, grid.cells, folder)
    _passes(console, grid.cells)
    _notes(console, grid.cells)
    console.print(f"\n{'Interrupted. ' if grid.interrupted else ''}{text.grid_summary(grid)}", soft_wrap=True)
    if folder:
        console.print(text.one_line(f"Reports: {folder} (grid.html, grid.md, grid.json, junit.xml)"), soft_wrap=True)


def _table(console: Console, results: Sequence[Result], choice: Choice) -> None:
    layout = lay_out(results, choice, most_columns=max(2, (min(console.width, 160) - 36) // 14))
    table = Table(box=None, pad_edge=False, padding=(0, 1), header_style="bold")
    table.add_column("", overflow="fold")
    for column in layout.columns:
        table.add_column(Text("\n".join(map(text.one_line, layout.column_label(column)))), overflow="fold")
    for row in layout.rows[:MOST_ROWS]:
        found = (layout.at.get((row, column)) for column in layout.columns)
        table.add_row(Text(text.one_line(layout.row_label(row))), *(styled(r) if r else "-" for r in found))
    with console.capture() as captured:
        console.print(table)
    console.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
    if len(layout.rows) > MOST_ROWS:
        console.print(f"{len(layout.rows) - MOST_ROWS:,} more rows are in grid.json.")
    if layout.constant:
        console.print(text.one_line(f"In every cell: {text.settings(layout.constant)}"), soft_wrap=True)


def _troubles(console: Console, results: Sequence[Result], folder: Path | None) -> None:
    groups = text.troubles(results)
    for group in groups[:MOST_GROUPS]:
        first = group[0]
        console.print()
        console.print(styled(first), text.heading(group), soft_wrap=True)
        lines = text.story(first)
        if folder and first.folder and (log := Path(first.run or folder, first.folder, "output.log")).exists():
            lines.append(f"{'Log and stacks' if log.with_name('stacks.txt').exists() else 'Log'}: {log.parent}")
        for line in lines:
            console.print(f"  {text.one_line(line)}", soft_wrap=True)
    if len(groups) > MOST_GROUPS:
        console.print(f"\n{len(groups) - MOST_GROUPS:,} more are in grid.json.")


def _passes(console: Console, results: Sequence[Result]) -> None:
    _remarks(console, "Passes", results, lambda result: [result.basis] if result.basis else [], MOST_PASSES)


def _notes(console: Console, results: Sequence[Result]) -> None:
    _remarks(console, "Notes", results, lambda result: result.notes, MOST_GROUPS)


def _remarks(
    console: Console, title: str, results: Sequence[Result], remarks_of: Callable[[Result], Sequence[str]], most: int
) -> None:
    """Each remark once, with the cells that it is about."""
    about: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        for remark in remarks_of(result):
            about[remark].append(result)
    if about:
        console.print(f"\n{title}")
    for remark, (first, *others) in list(about.items())[:most]:
        place = _place(first, results)
        place = (
            "every cell" if len(others) + 1 == len(results) else f"{place} and {len(others)} more" if others else place
        )
        console.print(f"  {text.one_line(f'{remark} ({place})')}", soft_wrap=True)
    if len(about) > most:
        console.print(f"  {len(about) - most:,} more are in grid.json.")


def _place(result: Result, results: Sequence[Result]) -> str:
    """The scenario and version, and whatever else tells this cell from others that have the same."""
    version = result.axes.get("tensorflow", "?")
    alike = [each for each in results if (each.scenario, each.axes.get("tensorflow")) == (result.scenario, version)]
    own = {key: value for key, value in result.axes.items() if any(each.axes.get(key) != value for each in alike)}
    return f"{result.scenario} on {version} {text.settings(own)}".strip()


def show_diff(found: Diff) -> None:
    console = make_console()
    sections = {
        "newly failing": found.new_failures,
        "fixed": found.fixed,
        "changed": found.changed,
        "added": found.added,
        "removed": found.removed,
    }
    for title, results in ((title, results) for title, results in sections.items() if results):
        console.print(title.capitalize())
        for result in results[:MOST_ROWS]:
            was = f" (was {result.previous})" if result.previous and title != "removed" else ""
            console.print(" ", styled(result), f"{text.heading([result])}{was}", soft_wrap=True)
            for line in text.story(result) if title not in ("added", "removed") else ():
                console.print(f"    {text.one_line(line)}", soft_wrap=True)
        console.print(f"  {len(results) - MOST_ROWS:,} more are in --json.\n" if results[MOST_ROWS:] else "")
    counts = [f"{len(results):,} {title}" for title, results in sections.items() if results]
    console.print(f"{', '.join([*counts, f'{found.unchanged:,} unchanged'])}.")
