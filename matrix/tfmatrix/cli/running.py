"""`run`."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfmatrix.cli.console import attended, print_json
from tfmatrix.cli.request import requested
from tfmatrix.cli.terminal import show_grid
from tfmatrix.engine import runs
from tfmatrix.errors import Exit
from tfmatrix.gpu.host import describe_host
from tfmatrix.judge.verdict import exit_status
from tfmatrix.model.grid import Grid
from tfmatrix.plan.planner import make_plan
from tfmatrix.report.layout import Choice
from tfmatrix.sources.index import Index


def run(targets: Sequence[str], out: str | None, resume: bool, exit_zero: bool, as_json: bool, **values: Any) -> Exit:
    runs.require_linux()
    folder = Path(out) if out else None
    runs.check_folder(folder, resume)
    with contextlib.ExitStack() as stack:
        matrix, scenarios = requested(targets, values, stack)
        index = Index(stack.enter_context(attended()))
        plan = make_plan(matrix, index, describe_host(matrix.options.gpus), scenarios=scenarios)
        stored, grid = runs.run_plan(index, plan, folder)
    return conclude(grid, stored.folder, as_json, exit_zero)


def conclude(grid: Grid, folder: Path, as_json: bool, exit_zero: bool, choice: Choice = Choice()) -> Exit:
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(summary, "ab") as stream:
                stream.write((folder / "grid.md").read_bytes())
        except OSError as error:
            print(f"tfmatrix: Cannot add the grid to GITHUB_STEP_SUMMARY: {error}.", file=sys.stderr)
    if as_json:
        print_json(grid)
    else:
        show_grid(grid, folder, choice)
        if grid.interrupted:
            print(f"To finish it, repeat the command with: --resume --out {folder}")
    return Exit.INTERRUPTED if grid.interrupted else exit_status(grid.cells, exit_zero)
