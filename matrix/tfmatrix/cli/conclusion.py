"""The end of every command that gives a grid: print it, and choose the exit status."""

from pathlib import Path

from tfmatrix.cli.views.results import show_results
from tfmatrix.judge.verdict import exit_status
from tfmatrix.model.grid import Grid
from tfmatrix.report.layout import Choice
from tfmatrix.util.errors import Exit


def conclude(grid: Grid, folder: Path, as_json: bool, exit_zero: bool, choice: Choice = Choice()) -> Exit:
    show_results(grid, folder, as_json, choice)
    if not grid.interrupted:
        return exit_status(grid, exit_zero)
    if not as_json:
        print(f"To finish it, repeat the command with: --resume --out {folder}")
    return Exit.INTERRUPTED
