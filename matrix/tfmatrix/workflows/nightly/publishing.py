"""The files that all hosts of a history share: the index, one grid of each host's latest night, and the link."""

from collections.abc import Sequence

from tfmatrix.model.news import Night
from tfmatrix.report.files import explained, stored_grid, write_reports
from tfmatrix.report.merge import merge
from tfmatrix.runtime.context import Context
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import write_atomic
from tfmatrix.workflows.nightly import clock
from tfmatrix.workflows.nightly.history import History
from tfmatrix.workflows.nightly.page import render_index


def publish(context: Context, history: History, tonight: Night) -> None:
    with history.publishing():
        nights = history.nights(context.events.notice)
        _warn_of_other_clocks(context, nights, tonight)
        write_atomic(history.folder / "index.html", render_index(history, nights))
        _write_shared_grid(context, history, nights)
        try:
            history.link_latest(tonight)
        except OSError as error:
            context.events.notice(f"Cannot make the link {history.folder / 'latest'}: {error.strerror}.")


def _warn_of_other_clocks(context: Context, nights: Sequence[Night], tonight: Night) -> None:
    """Another host's nights have no part in what is new here, so they stop nothing."""
    for night in clock.in_the_future(nights):
        if night.host != tonight.host:
            context.events.notice(f"{night.host} has a night dated in the future. Check its clock, and this host's.")


def _write_shared_grid(context: Context, history: History, nights: Sequence[Night]) -> None:
    latest_by_host = {night.host: night for night in nights}
    grids = []
    for host, night in latest_by_host.items():
        run = history.run_of(night)
        try:
            grids.append((run.folder, stored_grid(run)))
        except UserError as error:
            context.events.notice(f"{host} is left out of the shared grid: {error.problem}")
    shared_grid = explained(merge(grids), [Run(folder) for folder, _ in grids])
    write_reports(shared_grid, Run(history.folder), history.folder)
