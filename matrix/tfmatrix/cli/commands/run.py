"""`tfmatrix run`."""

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
@flags.out
@flags.resume
@flags.exit_zero
@flags.json
def run(request: Request, out: str | None, resume: bool, exit_zero: bool, as_json: bool) -> Exit:
    """Run a matrix and print its grid.

    A TARGET is a script, a notebook, a pytest file or folder, a matrix file, or the name of a bundled scenario or
    matrix. With none, this runs tfmatrix.toml if there is one, and otherwise the bundled matrix `quick`. What follows
    `--` goes to the script.

    A TARGET that ends in .md, or `-` for standard input, is the text of an issue. Its script runs on the reported
    version, the latest and the nightly. It is a stranger's code, so it runs in a container, unless you pass
    --backend local.

    Exit status: 0 all passed, skipped or known; 1 a cell failed; 2 wrong input; 3 a cell is an error, or none ran;
    130 interrupted.
    """
    from tfmatrix.cli.conclusion import conclude
    from tfmatrix.cli.progress import attended
    from tfmatrix.workflows.request import open_request
    from tfmatrix.workflows.run import checked_folder, run_matrix

    folder = checked_folder(out, resume)
    with open_request(request) as workload, attended() as context:
        finished = run_matrix(context, workload, folder)
    return conclude(finished.grid, finished.folder, as_json, exit_zero)
