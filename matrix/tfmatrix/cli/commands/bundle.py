"""`tfmatrix bundle`."""

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit


@click.command(cls=Command, any_system=True)
@click.argument("run")
@click.option("--out", metavar="FILE.zip", help="Default: the run's name, in the current folder.")
@flags.json
def bundle(run: str, out: str | None, as_json: bool) -> Exit:
    """Pack a run or a bisection into one zip, to attach to a bug report."""
    from tfmatrix.cli.views.bundle import show_bundle
    from tfmatrix.workflows.bundle import write_bundle

    show_bundle(write_bundle(run, out), as_json)
    return Exit.OK
