"""`tfmatrix init`."""

import click

from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit


@click.command(cls=Command)
@click.argument("path", default="tfmatrix.toml")
def init(path: str) -> Exit:
    """Write a commented matrix file."""
    from tfmatrix.config.targets import DEFAULT_FILE
    from tfmatrix.workflows.init import write_example

    file = str(write_example(path))
    argument = ""
    if file != DEFAULT_FILE:
        argument = f" {file}"
    print(f"Wrote {file}. See its cells with `tfmatrix plan{argument}`, and run them with `tfmatrix run{argument}`.")
    return Exit.OK
