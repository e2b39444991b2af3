"""`tfmatrix diff`."""

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit


@click.command(cls=Command, any_system=True)
@click.argument("old")
@click.argument("new")
@flags.exit_zero
@flags.json
def diff(old: str, new: str, exit_zero: bool, as_json: bool) -> Exit:
    """Compare two runs or bundles: the new failures, the fixes, and what changed around each.

    Exit status: 1 if NEW has a failure that OLD did not; otherwise 0.
    """
    from tfmatrix.cli.views.diff import show_diff
    from tfmatrix.workflows.diff import compare_runs

    differences = compare_runs(old, new)
    show_diff(differences, as_json)
    if differences.new_failures and not exit_zero:
        return Exit.FAILED
    return Exit.OK
