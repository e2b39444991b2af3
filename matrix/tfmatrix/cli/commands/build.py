"""`tfmatrix build`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit, UserError

if TYPE_CHECKING:
    from tfmatrix.workflows.request import Request


@click.command(cls=Command, takes_request=True, takes_rest=True)
@flags.targets
@flags.axes
@flags.environment
@flags.running
@flags.shard
@click.option("--export", "export_to", metavar="FILE", help="Also pack them, for a host that has no network.")
@click.option("--import", "import_from", metavar="FILE", help="Build the environments in a file of --export.")
@flags.json
def build(request: Request, export_to: str | None, import_from: str | None, as_json: bool) -> Exit:
    """Lock, fetch and build the environments. Runs nothing, and needs no GPU."""
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.build import show_builds
    from tfmatrix.util.files import user_path
    from tfmatrix.workflows.build import build_environments, build_status, import_environments
    from tfmatrix.workflows.request import open_request

    if import_from is None:
        target = None if export_to is None else user_path(export_to)
        with open_request(request) as workload, attended() as context:
            builds = build_environments(context, workload, target)
    elif request.targets or export_to:
        raise UserError("--import builds what the file holds, so it takes no target and no --export.", "Use it alone.")
    else:
        with attended() as context:
            builds = import_environments(context, user_path(import_from), request.overrides)
    show_builds(builds, as_json)
    return build_status(builds)
