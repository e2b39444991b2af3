"""`tfmatrix plan`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit

if TYPE_CHECKING:
    from tfmatrix.workflows.request import Request


@click.command(cls=Command, takes_request=True, takes_rest=True)
@flags.targets
@flags.axes
@flags.environment
@flags.running
@flags.shard
@flags.json
def plan(request: Request, as_json: bool) -> Exit:
    """Show the cells, the skips with their reasons, and the size of the download. Builds nothing."""
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.plan import show_preview
    from tfmatrix.workflows.plan import preview
    from tfmatrix.workflows.request import open_request

    with open_request(request) as workload, attended() as context:
        planned = preview(context, workload)
    show_preview(planned, as_json)
    return Exit.OK
