"""`tfmatrix nightly`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit

if TYPE_CHECKING:
    from tfmatrix.workflows.request import Request


@click.command(cls=Command, takes_request=True, takes_rest=True)
@click.argument("targets", nargs=-1, metavar="MATRIX")
@click.option("--out", required=True, metavar="DIR", help="The history's folder, which several hosts may share.")
@click.option("--bisect", is_flag=True, help="Find the version or package behind each new failure.")
@click.option("--triage", is_flag=True, help="Go on from that to a reduced script and a bundle, as `triage` does.")
@click.option("--budget", metavar="TIME", help="The most that --bisect or --triage may take in all. Default: 1h.")
@click.option(
    "--webhook", metavar="URL", envvar="TFMATRIX_WEBHOOK", help="Where to post what is new. Default: TFMATRIX_WEBHOOK."
)
@click.option(
    "--webhook-format",
    type=click.Choice(["slack", "mattermost"]),
    help="Whose escapes the post needs. Default: told from the address.",
)
@click.option("--retain", type=flags.COUNT, default=30, metavar="N", help="The runs to keep whole. Default: 30.")
@click.option("--host", metavar="NAME", help="This host's name in the history. Default: its own.")
@click.option("--set-aside-future", is_flag=True, help="Move this host's nights that are dated in the future aside.")
@flags.axes
@flags.environment
@flags.running
@flags.exit_zero
@flags.json
def nightly(
    request: Request,
    out: str,
    bisect: bool,
    triage: bool,
    budget: str | None,
    webhook: str | None,
    webhook_format: str | None,
    retain: int,
    host: str | None,
    set_aside_future: bool,
    exit_zero: bool,
    as_json: bool,
) -> Exit:
    """Run a matrix on the newest versions, and report only what is new since the earlier nights.

    Exit status: 1 for a new failure; otherwise 3 if a cell is an error or none ran; otherwise 0.
    """
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.nightly import show_night
    from tfmatrix.workflows.night import NightlyFlags, routine_for, run_nightly

    own_flags = NightlyFlags(
        out,
        retain=retain,
        bisect=bisect,
        triage=triage,
        budget=budget,
        webhook=webhook,
        webhook_format=webhook_format,
        host=host,
        set_aside_future=set_aside_future,
    )
    routine = routine_for(request, own_flags)
    with attended() as context:
        finished = run_nightly(context, request, routine)
    show_night(finished, routine.history.folder, as_json)
    return finished.status(exit_zero)
