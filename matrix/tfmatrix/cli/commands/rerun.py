"""`tfmatrix rerun`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit

if TYPE_CHECKING:
    from tfmatrix.workflows.request import Request


@click.command(cls=Command, takes_request=True)
@click.argument("source", metavar="RUN|BUNDLE")
@click.option("--failed", is_flag=True, help="Only the cells that failed, were flaky or were errors.")
@flags.rerunning
@flags.out
@flags.resume
@flags.exit_zero
@flags.json
def rerun(
    request: Request, source: str, failed: bool, out: str | None, resume: bool, exit_zero: bool, as_json: bool
) -> Exit:
    """Run the same scripts in the same locks here, and show the new verdicts beside the old.

    A bundle is a stranger's code, so it runs in a container unless you pass --backend local.
    """
    from tfmatrix.cli.conclusion import conclude
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.rerun import show_beside_the_old
    from tfmatrix.workflows.rerun import open_earlier_run, run_again
    from tfmatrix.workflows.run import checked_folder

    folder = checked_folder(out, resume)
    with open_earlier_run(source, request.overrides, only_failed=failed) as earlier, attended() as context:
        finished = run_again(context, earlier, folder)
    status = conclude(finished.grid, finished.folder, as_json, exit_zero)
    if not as_json:
        show_beside_the_old(finished.grid, earlier.results)
    return status
