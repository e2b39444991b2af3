"""Starting a nightly run of what a user asked for. The night itself is in `nightly/`."""

import platform
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.judge.verdict import exit_status
from tfmatrix.model.grid import Grid
from tfmatrix.model.news import Night
from tfmatrix.runtime.context import Context
from tfmatrix.util import units
from tfmatrix.util.errors import Exit, UserError
from tfmatrix.workflows.flags import at_flag
from tfmatrix.workflows.nightly.driver import Routine, run_night
from tfmatrix.workflows.nightly.history import History
from tfmatrix.workflows.nightly.webhook import Webhook, telling_of_refusals, webhook_at
from tfmatrix.workflows.request import Request, open_request

DEFAULT_BUDGET = "1h"


@dataclass(frozen=True)
class NightlyFlags:
    history_folder: str
    retain: int
    bisect: bool = False
    budget: str | None = None
    webhook: str | None = None
    webhook_format: str | None = None
    host: str | None = None
    set_aside_future: bool = False
    triage: bool = False


@dataclass(frozen=True)
class FinishedNight:
    grid: Grid
    folder: Path
    night: Night | None
    """None if it was interrupted, which keeps it out of the history."""

    def status(self, exit_zero: bool) -> Exit:
        """Only a failure that is new counts."""
        if self.night is None:
            return Exit.INTERRUPTED
        changes = {cell.news.change for cell in self.grid.cells if cell.news}
        if "new_failure" in changes and not exit_zero:
            return Exit.FAILED
        return exit_status(self.grid, exit_zero=True)


def routine_for(request: Request, flags: NightlyFlags) -> Routine:
    budget = _budget(flags)
    webhook = _webhook(flags)
    host = _host_name(request, flags)
    history = History(Path(flags.history_folder))
    return Routine(history, host, flags.retain, budget, webhook, flags.set_aside_future, flags.triage)


def run_nightly(context: Context, request: Request, routine: Routine) -> FinishedNight:
    """Nobody is watching, so the webhook hears of a mistake in the request too."""
    with telling_of_refusals(context, routine.webhook, routine.host), open_request(request) as workload:
        run, grid, night = run_night(context, routine, workload.matrix, workload.scenarios)
    return FinishedNight(grid, run.folder, night)


def _budget(flags: NightlyFlags) -> float | None:
    if flags.bisect or flags.triage:
        with at_flag("--budget"):
            return units.parse_duration(flags.budget or DEFAULT_BUDGET)
    if flags.budget:
        raise UserError("--budget limits --bisect.", "Add --bisect.")
    return None


def _webhook(flags: NightlyFlags) -> Webhook | None:
    address = (flags.webhook or "").strip()
    if address:
        with at_flag("--webhook"):
            return webhook_at(address, flags.webhook_format)
    if flags.webhook_format:
        raise UserError("--webhook-format describes a webhook.", "Add --webhook, or set TFMATRIX_WEBHOOK.")
    return None


def _host_name(request: Request, flags: NightlyFlags) -> str:
    if flags.host:
        return flags.host
    if request.overrides.slurm:
        return "slurm"
    return platform.node()
