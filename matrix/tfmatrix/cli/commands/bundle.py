"""`tfmatrix bundle`."""

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit


@click.command(cls=Command, any_system=True)
@click.argument("run")
@click.option("--out", metavar="FILE.zip", help="Default: the run's name, in the current folder.")
@click.option(
    "--include",
    metavar="GLOB",
    multiple=True,
    help="Also pack these files or folders, named from the project's folder or else the script's.",
)
@click.option("--no-check", is_flag=True, help="Do not run a failing cell again from the zip.")
@flags.json
def bundle(run: str, out: str | None, include: tuple[str, ...], no_check: bool, as_json: bool) -> Exit:
    """Pack a run or a bisection into one zip, to attach to a bug report.

    One failing cell is then run again from the zip alone, to see whether it reproduces.
    """
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.bundle import show_bundle
    from tfmatrix.workflows.bundle import write_bundle

    check_in = None if no_check else attended
    show_bundle(write_bundle(run, out, include, check_in), as_json)
    return Exit.OK
