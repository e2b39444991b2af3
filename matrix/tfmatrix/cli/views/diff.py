"""The differences between two runs."""

from collections.abc import Sequence

from rich.console import Console

from tfmatrix.cli.console import make_console, print_json, print_line, styled
from tfmatrix.cli.views.grid import MOST_ROWS
from tfmatrix.model.grid import Result
from tfmatrix.report import text
from tfmatrix.report.differences import Diff


def show_diff(differences: Diff, as_json: bool) -> None:
    if as_json:
        print_json(differences)
        return
    sections = {
        "newly failing": differences.new_failures,
        "fixed": differences.fixed,
        "changed": differences.changed,
        "added": differences.added,
        "removed": differences.removed,
    }
    console = make_console()
    counts = []
    for title, results in sections.items():
        if results:
            _show_section(console, title, results)
            counts.append(f"{len(results):,} {title}")
    counts.append(f"{differences.unchanged:,} unchanged")
    console.print(", ".join(counts) + ".")


def _show_section(console: Console, title: str, results: Sequence[Result]) -> None:
    console.print(title.capitalize())
    for result in results[:MOST_ROWS]:
        heading = text.heading([result])
        if result.previous and title != "removed":
            heading += f" (was {result.previous})"
        console.print(" ", styled(result), heading, soft_wrap=True)
        if title not in ("added", "removed"):
            for line in text.story(result):
                print_line(console, line, indent=4)
    left_out = len(results) - MOST_ROWS
    if left_out > 0:
        console.print(f"  {left_out:,} more are in --json.")
    console.print()
