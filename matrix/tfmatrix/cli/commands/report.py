"""`tfmatrix report`."""

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit


@click.command(cls=Command, any_system=True)
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--out", metavar="DIR", help="Default: the run's own folder, or for several runs a new one under results/."
)
@click.option("--rows", multiple=True, metavar="AXES", help="The axes down the side, such as scenario,gpu.")
@click.option("--columns", multiple=True, metavar="AXES", help="The axes across the top.")
@click.option(
    "--rejudge",
    is_flag=True,
    help="Judge the stored attempts again by this version's rules, into a new folder. Nothing runs.",
)
@flags.exit_zero
@flags.json
def report(
    runs: tuple[str, ...],
    out: str | None,
    rows: tuple[str, ...],
    columns: tuple[str, ...],
    rejudge: bool,
    exit_zero: bool,
    as_json: bool,
) -> Exit:
    """Render a run's reports again. Several runs, from any hosts and days, merge into one grid."""
    from tfmatrix.cli.conclusion import conclude
    from tfmatrix.report.layout import Choice
    from tfmatrix.report.text import one_line
    from tfmatrix.workflows.report import write_report

    choice = Choice(_axis_keys(rows), _axis_keys(columns))
    written = write_report(runs, out, choice, rejudge)
    for notice in written.notices:
        click.echo(one_line(notice), err=True)
    return conclude(written.grid, written.folder, as_json, exit_zero, choice)


def _axis_keys(texts: tuple[str, ...]) -> tuple[str, ...]:
    from tfmatrix.config.axes import split

    keys: list[str] = []
    for text in texts:
        keys += split(text)
    return tuple(key for key in keys if key)
