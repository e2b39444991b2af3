"""`nightly`."""

import contextlib
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfmatrix.cli.conclusion import show
from tfmatrix.cli.console import attended
from tfmatrix.judge.verdict import exit_status
from tfmatrix.report.news import tally
from tfmatrix.report.text import one_line
from tfmatrix.util import units
from tfmatrix.util.errors import Exit, UserError
from tfmatrix.workflows.nightly.driver import Routine, run_night
from tfmatrix.workflows.nightly.history import History
from tfmatrix.workflows.nightly.webhook import check_address, telling_of_refusals
from tfmatrix.workflows.request import at_flag, requested

DEFAULT_BUDGET = "1h"


def nightly(targets: Sequence[str], out: str, exit_zero: bool, as_json: bool, **values: Any) -> Exit:
    routine = _routine(targets, Path(out), values)
    with contextlib.ExitStack() as stack:
        context = stack.enter_context(attended())
        with telling_of_refusals(context, routine.webhook, routine.host):
            matrix, scenarios = requested(targets, values, stack)
            run, grid, night = run_night(context, routine, matrix, scenarios)
    show(grid, run.folder, as_json)
    if night is None:
        return Exit.INTERRUPTED
    if not as_json:
        print(f"\n{night.summary or f'Nothing is new: {tally(grid.cells)}.'}")
        print(one_line(f"History: {routine.history.folder / 'index.html'}"))
    is_new = any(cell.news and cell.news.change == "new_failure" for cell in grid.cells)
    return Exit.FAILED if is_new and not exit_zero else exit_status(grid, exit_zero=True)


def _routine(targets: Sequence[str], folder: Path, values: dict[str, Any]) -> Routine:
    if values["budget"] and not values["bisect"]:
        raise UserError("--budget limits --bisect.", "Add --bisect.")
    with at_flag("--budget"):
        budget = units.parse_duration(values["budget"] or DEFAULT_BUDGET) if values["bisect"] else None
    if webhook := (values["webhook"] or "").strip():
        with at_flag("--webhook"):
            check_address(webhook)
    source = next((target for target in targets or ["tfmatrix.toml"] if target.lower().endswith(".toml")), "")
    host = values["host"] or ("slurm" if values["slurm"] else platform.node())
    return Routine(History(folder), host, values["retain"], budget, webhook, source if Path(source).is_file() else "")
