"""`run`."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfmatrix.cli.conclusion import conclude
from tfmatrix.cli.console import attended
from tfmatrix.config.cluster import host_for
from tfmatrix.engine import runs
from tfmatrix.plan.planner import make_plan
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import Exit
from tfmatrix.workflows.request import requested


def run(targets: Sequence[str], out: str | None, resume: bool, exit_zero: bool, as_json: bool, **values: Any) -> Exit:
    folder = Path(out) if out else None
    runs.check_folder(folder, resume)
    with contextlib.ExitStack() as stack:
        matrix, scenarios = requested(targets, values, stack)
        index = Index(stack.enter_context(attended()))
        plan = make_plan(matrix, index, host_for(matrix), scenarios=scenarios)
        stored, grid = runs.run_plan(index, plan, folder)
    return conclude(grid, stored.folder, as_json, exit_zero)
