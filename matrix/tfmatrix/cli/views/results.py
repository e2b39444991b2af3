"""A finished grid, as a table or as JSON, and in GitHub's summary of the job."""

import os
import sys
from pathlib import Path

from tfmatrix.cli.console import print_json
from tfmatrix.cli.views.grid import show_grid
from tfmatrix.model.grid import Grid
from tfmatrix.report.layout import Choice
from tfmatrix.store import formats


def show_results(grid: Grid, folder: Path, as_json: bool, choice: Choice = Choice()) -> None:
    _add_to_github_summary(folder / "grid.md")
    if as_json:
        print_json(formats.GRID.document(grid))
    else:
        show_grid(grid, folder, choice)


def _add_to_github_summary(markdown: Path) -> None:
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if not summary:
        return
    try:
        with open(summary, "ab") as stream:
            stream.write(markdown.read_bytes())
    except OSError as error:
        print(f"tfmatrix: Cannot add the grid to GITHUB_STEP_SUMMARY: {error}.", file=sys.stderr)
