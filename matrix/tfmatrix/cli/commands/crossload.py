"""`tfmatrix crossload`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit

if TYPE_CHECKING:
    from tfmatrix.workflows.request import Request


@click.command(cls=Command, takes_request=True, takes_rest=True)
@click.argument("targets", nargs=-1, required=True, metavar="SAVE LOAD [MATRIX]")
@flags.axes
@flags.environment
@flags.running
@flags.out
@flags.resume
@flags.exit_zero
@flags.json
def crossload(request: Request, out: str | None, resume: bool, exit_zero: bool, as_json: bool) -> Exit:
    """Show which version opens whose model, with the same predictions.

    SAVE runs in each environment. LOAD then runs in each environment, once on the files that each SAVE wrote. Both
    scripts must end with a prediction on the same inputs. The exit statuses are those of `run`.
    """
    from tfmatrix.cli.conclusion import conclude
    from tfmatrix.cli.progress import attended
    from tfmatrix.workflows.crossload import run_crossload
    from tfmatrix.workflows.request import open_request
    from tfmatrix.workflows.run import checked_folder

    folder = checked_folder(out, resume)
    with open_request(request) as workload, attended() as context:
        finished = run_crossload(context, workload, folder)
    return conclude(finished.grid, finished.folder, as_json, exit_zero)
