"""The commands and their help."""

import importlib
import sys
from typing import Any

import click

from tfmatrix import __version__
from tfmatrix.cli import flags

targets = click.argument("targets", nargs=-1, metavar="[TARGET]...")


def _call(module: str, function: str, values: dict[str, Any]) -> None:
    try:
        status = getattr(importlib.import_module(f"tfmatrix.cli.{module}"), function)(**values)
    except KeyboardInterrupt:
        status = 130
    sys.exit(int(status))


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, prog_name="tfmatrix")
def cli() -> None:
    """Run a script on many TensorFlow, Python and CUDA versions, and see which combination fails and how.

    \b
    tfmatrix run train.py --tf 2.12..2.16
    """


@cli.command(cls=flags.WithRest)
@targets
@flags.axes
@flags.environment
@flags.running
@flags.out
@flags.resume
@flags.exit_zero
@flags.json
def run(**values: Any) -> None:
    """Run a matrix and print its grid.

    A TARGET is a script, a notebook, a pytest file or folder, a matrix file, or the name of a bundled scenario or
    matrix. With none, this runs tfmatrix.toml if there is one, and otherwise the bundled matrix `quick`. What follows
    `--` goes to the script.

    Exit status: 0 all passed, skipped or known; 1 a cell failed; 2 wrong input; 3 a cell is an error, or none ran;
    130 interrupted.
    """
    _call("running", "run", values)


@cli.command(cls=flags.WithRest)
@targets
@flags.axes
@flags.environment
@flags.running
@flags.json
def plan(**values: Any) -> None:
    """Show the cells, the skips with their reasons, and the size of the download. Builds nothing."""
    _call("preparing", "plan", values)


@cli.command(cls=flags.WithRest)
@targets
@flags.axes
@flags.environment
@flags.running
@flags.json
def build(**values: Any) -> None:
    """Lock, fetch and build the environments. Runs nothing, and needs no GPU."""
    _call("preparing", "build", values)


@cli.command(cls=flags.WithRest)
@flags.axes
@flags.environment
def shell(**values: Any) -> None:
    """Open a shell in one environment, or run the command after `--` in it.

    It works in the current folder itself, not in a copy, and exits with the command's status.
    """
    _call("preparing", "shell", values)


@cli.command()
@click.argument("path", default="tfmatrix.toml")
def init(**values: Any) -> None:
    """Write a commented matrix file."""
    _call("starting", "init", values)
