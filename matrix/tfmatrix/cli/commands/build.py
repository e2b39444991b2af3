"""`tfmatrix build`."""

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
def build(request: Request, as_json: bool) -> Exit:
    """Lock, fetch and build the environments. Runs nothing, and needs no GPU."""
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.build import show_builds
    from tfmatrix.workflows.build import build_environments, build_status
    from tfmatrix.workflows.request import open_request

    with open_request(request) as workload, attended() as context:
        builds = build_environments(context, workload)
    show_builds(builds, as_json)
    return build_status(builds)
