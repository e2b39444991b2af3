"""The grid, and what went wrong in it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tfmatrix.cli.console import make_console, print_line, styled
from tfmatrix.model.grid import Grid, Result
from tfmatrix.report import text
from tfmatrix.report.commands import WHY_OFFER, why_command
from tfmatrix.report.layout import Choice, Layout, lay_out
from tfmatrix.report.reported_error import answer_of
from tfmatrix.report.run_details import is_open_to_why

MOST_ROWS = 200
MOST_GROUPS = 30
MOST_PASSES = 8

WIDEST_TABLE = 160
LABEL_WIDTH = 36
COLUMN_WIDTH = 14

Remarks = dict[str, list[Result]]
"""Each remark, with the cells that it is about."""


def show_grid(grid: Grid, folder: Path | None, choice: Choice = Choice()) -> None:
    console = make_console()
    console.print()
    _show_explanations(console, grid)
    _show_table(console, grid.cells, choice)
    _show_troubles(console, grid.cells, folder)
    _show_remarks(console, "Passes", _bases_of_passes(grid.cells), grid.cells, MOST_PASSES)
    _show_remarks(console, "Notes", _notes(grid.cells), grid.cells, MOST_GROUPS)
    _show_reported_error(console, grid)
    _show_summary(console, grid)
    if folder:
        print_line(console, f"Reports: {folder} (grid.html, grid.md, grid.json, junit.xml)")
        _offer_why(console, grid, folder)


def _offer_why(console: Console, grid: Grid, folder: Path) -> None:
    failures = [result for result in grid.cells if result.failed and not result.known and not result.control]
    if not failures or grid.interrupted:
        return
    run = Path(failures[0].run or folder)
    if is_open_to_why(run):
        print_line(console, f"{WHY_OFFER} {why_command(str(run))}")


def _show_explanations(console: Console, grid: Grid) -> None:
    for explanation in grid.explanations[:MOST_GROUPS]:
        console.print(text.clean(explanation.text), soft_wrap=True)
    if grid.explanations:
        console.print()


def _show_table(console: Console, results: Sequence[Result], choice: Choice) -> None:
    room = min(console.width, WIDEST_TABLE) - LABEL_WIDTH
    most_columns = max(2, room // COLUMN_WIDTH)
    layout = lay_out(results, choice, most_columns=most_columns)
    _print_without_padding(console, _table_of(layout))
    left_out = len(layout.rows) - MOST_ROWS
    if left_out > 0:
        console.print(f"{left_out:,} more rows are in grid.json.")
    if layout.constant:
        print_line(console, f"In every cell: {text.settings(layout.constant)}")


def _table_of(layout: Layout) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1), header_style="bold")
    table.add_column("", overflow="fold")
    for column in layout.columns:
        lines = map(text.one_line, layout.column_label(column))
        table.add_column(Text("\n".join(lines)), overflow="fold")
    for row in layout.rows[:MOST_ROWS]:
        label = Text(text.one_line(layout.row_label(row)))
        verdicts = [_verdict(layout.at.get((row, column))) for column in layout.columns]
        table.add_row(label, *verdicts)
    return table


def _verdict(result: Result | None) -> Text | str:
    if result is None:
        return "-"
    return styled(result)


def _print_without_padding(console: Console, table: Table) -> None:
    """rich pads the last column too, which would leave spaces at the end of each line."""
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        console.file.write(f"{line.rstrip()}\n")


def _show_troubles(console: Console, results: Sequence[Result], folder: Path | None) -> None:
    groups = text.troubles(results)
    for group in groups[:MOST_GROUPS]:
        first = group[0]
        console.print()
        console.print(styled(first), text.heading(group), soft_wrap=True)
        for line in text.group_story(group):
            print_line(console, line, indent=2)
        if folder and first.folder:
            _show_log(console, Path(first.run or folder, first.folder))
    left_out = len(groups) - MOST_GROUPS
    if left_out > 0:
        console.print(f"\n{left_out:,} more are in grid.json.")


def _show_log(console: Console, attempt_folder: Path) -> None:
    if not (attempt_folder / "output.log").exists():
        return
    label = "Log"
    if (attempt_folder / "stacks.txt").exists():
        label = "Log and stacks"
    print_line(console, f"{label}: {attempt_folder}", indent=2)


def _bases_of_passes(results: Sequence[Result]) -> Remarks:
    remarks: Remarks = defaultdict(list)
    for result in results:
        if result.basis:
            remarks[result.basis].append(result)
    return remarks


def _notes(results: Sequence[Result]) -> Remarks:
    remarks: Remarks = defaultdict(list)
    for result in results:
        for note in result.notes:
            remarks[note].append(result)
    return remarks


def _show_remarks(console: Console, title: str, remarks: Remarks, results: Sequence[Result], most: int) -> None:
    if not remarks:
        return
    console.print(f"\n{title}")
    for remark in list(remarks)[:most]:
        cells = _describe_cells(remarks[remark], results)
        print_line(console, f"{remark} ({cells})", indent=2)
    left_out = len(remarks) - most
    if left_out > 0:
        console.print(f"  {left_out:,} more are in grid.json.")


def _describe_cells(some: Sequence[Result], results: Sequence[Result]) -> str:
    if len(some) == len(results):
        return "every cell"
    first = _describe_cell(some[0], results)
    if len(some) == 1:
        return first
    return f"{first} and {len(some) - 1} more"


def _describe_cell(result: Result, results: Sequence[Result]) -> str:
    """The scenario and version, and whatever else tells this cell from others that have the same."""
    version = result.axes.get("tensorflow", "?")
    of_scenario = [other for other in results if other.scenario == result.scenario]
    alike = [other for other in of_scenario if other.axes.get("tensorflow") == version]
    telling_axes = {}
    for key, value in result.axes.items():
        if any(other.axes.get(key) != value for other in alike):
            telling_axes[key] = value
    return f"{result.scenario} on {version} {text.settings(telling_axes)}".strip()


def _show_reported_error(console: Console, grid: Grid) -> None:
    lines = answer_of(grid)
    if lines:
        console.print("\nThe issue")
    for line in lines:
        print_line(console, line, indent=2)


def _show_summary(console: Console, grid: Grid) -> None:
    summary = text.grid_summary(grid)
    if grid.interrupted:
        summary = f"Interrupted. {summary}"
    console.print(f"\n{summary}", soft_wrap=True)
