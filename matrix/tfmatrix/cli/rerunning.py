"""`rerun`."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from tfmatrix.bundle.again import plan_again, stored_plan
from tfmatrix.bundle.unpacking import is_bundle, open_run
from tfmatrix.cli.conclusion import conclude
from tfmatrix.cli.console import attended
from tfmatrix.config.cluster import host_for
from tfmatrix.engine import runs
from tfmatrix.model.grid import Grid
from tfmatrix.report import text
from tfmatrix.report.files import grid_of
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import Exit, UserError
from tfmatrix.workflows.bisect.search import attempts_to_clear
from tfmatrix.workflows.request import with_flags

MOST_REPEATS = 20


def rerun(
    source: str, failed: bool, out: str | None, resume: bool, exit_zero: bool, as_json: bool, **values: Any
) -> Exit:
    folder = Path(out) if out else None
    runs.check_folder(folder, resume)
    with contextlib.ExitStack() as stack:
        earlier = open_run(source, stack)
        old = stored_plan(earlier, is_bundle(source))
        before = grid_of(earlier).cells
        ids = {result.cell for result in before if not failed or result.status not in ("pass", "skip")}
        if not ids:
            raise UserError(f"No cell of {source} failed.", "Leave out --failed.")
        matrix = with_flags(old.matrix, values)
        index = Index(stack.enter_context(attended()))
        rates = [result.failures / result.attempts for result in before if result.status == "flaky"]
        if rates and not values["repeat"]:  # one pass would make a flaky failure look fixed
            repeat = max(matrix.options.repeat, min(MOST_REPEATS, attempts_to_clear(min(rates), 0.95)))
            matrix = dataclasses.replace(matrix, options=dataclasses.replace(matrix.options, repeat=repeat))
            index.context.events.notice(f"Some cells were flaky, so each runs {repeat} times. --repeat changes that.")
        plan = plan_again(earlier, old, matrix, ids, index, host_for(matrix))
        plan = dataclasses.replace(plan, previous={r.id: text.word(r) for r in before if r.cell in ids})
        stored, grid = runs.run_plan(index, plan, folder, earlier)
    status = conclude(grid, stored.folder, as_json, exit_zero)
    if not as_json:
        _beside_the_old(grid)
    return status


def _beside_the_old(grid: Grid) -> None:
    rows = [("Before", "Now", "")]
    rows += [(r.previous or "-", text.word(r), f"{r.scenario} {text.settings(r.axes)}") for r in grid.cells]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    print()
    for number, (before, now, name) in enumerate(rows):
        mark = "  <- changed" if number and before != now else ""
        print(text.clean(f"{before:<{widths[0]}}  {now:<{widths[1]}}  {text.one_line(name)}{mark}").rstrip())
    changed = sum(before != now for before, now, _ in rows[1:])
    print(f"{changed} of {len(grid.cells)} verdicts changed." if changed else "Every verdict is the same.")
