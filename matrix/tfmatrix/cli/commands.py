"""The commands and their help."""

import importlib
import os
import sys
from typing import Any

import click

from tfmatrix import __version__
from tfmatrix.cli import flags
from tfmatrix.util.errors import UserError

targets = click.argument("targets", nargs=-1, metavar="[TARGET]...")


def _call(module: str, function: str, values: dict[str, Any]) -> None:
    if module != "reporting" and (sys.platform != "linux" or os.uname().machine != "x86_64"):
        fix = "Run this on the GPU host, or in WSL 2. `report`, `diff` and `bundle` work here."
        raise UserError(f"`{function}` needs Linux on x86-64.", fix)
    if odd := [word for word in sys.argv if word != word.encode(errors="replace").decode()]:
        raise UserError(f"{odd[0]!a} is not UTF-8.", "Rename the file, or set LANG=C.UTF-8.")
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
@flags.shard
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
@flags.shard
@flags.json
def plan(**values: Any) -> None:
    """Show the cells, the skips with their reasons, and the size of the download. Builds nothing."""
    _call("preparing", "plan", values)


@cli.command(cls=flags.WithRest)
@targets
@flags.axes
@flags.environment
@flags.running
@flags.shard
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


@cli.command(cls=flags.WithRest)
@click.argument("targets", nargs=-1, metavar="TARGET")
@click.option(
    "--good", multiple=True, metavar="SETTING...", help="An end that passes. Default: stride back to find one."
)
@click.option("--bad", multiple=True, metavar="SETTING...", help="An end that fails. Default: the latest TensorFlow.")
@click.option("--match", metavar="REGEX", help="Follow only a failure whose message or output matches.")
@click.option("--any-failure", is_flag=True, help="Count any failure as bad, not only the bad end's.")
@click.option("--confidence", type=click.FloatRange(0.5, 0.9999), default=0.98, metavar="P", help="Default: 0.98.")
@click.option("--no-blame", is_flag=True, help="Stop at the neighbouring releases, without swapping their packages.")
@flags.axes
@flags.environment
@flags.running
@flags.out
@flags.resume
@flags.json
def bisect(**values: Any) -> None:
    """Find the version, and the package, where a failure begins or is fixed.

    A SETTING is KEY=VALUE, such as tensorflow=2.15, numpy=1.26, python=3.9, cuda=11.2, as_of=2023-01-01 or
    env.NAME=1. A bare version means TensorFlow. --repeat is the least number of attempts at each end.

    Exit status: 0 for an answer; 3 for none.
    """
    _call("bisecting", "bisect", values)


@cli.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--out", metavar="DIR", help="Default: the run's own folder, or for several runs a new one under results/."
)
@click.option("--rows", multiple=True, metavar="AXES", help="The axes down the side, such as scenario,gpu.")
@click.option("--columns", multiple=True, metavar="AXES", help="The axes across the top.")
@flags.exit_zero
@flags.json
def report(**values: Any) -> None:
    """Render a run's reports again. Several runs, from any hosts and days, merge into one grid."""
    _call("reporting", "report", values)


@cli.command(cls=flags.WithRest)
@click.argument("targets", nargs=-1, metavar="MATRIX")
@click.option("--out", required=True, metavar="DIR", help="The history's folder, which several hosts may share.")
@click.option("--bisect", is_flag=True, help="Find the version or package behind each new failure.")
@click.option("--budget", metavar="TIME", help="The most that --bisect may take in all, such as 30m. Default: 1h.")
@click.option(
    "--webhook", metavar="URL", envvar="TFMATRIX_WEBHOOK", help="Where to post what is new. Default: TFMATRIX_WEBHOOK."
)
@click.option("--retain", type=flags.COUNT, default=30, metavar="N", help="The runs to keep whole. Default: 30.")
@click.option("--host", metavar="NAME", help="This host's name in the history. Default: its own.")
@flags.axes
@flags.environment
@flags.running
@flags.exit_zero
@flags.json
def nightly(**values: Any) -> None:
    """Run a matrix on the newest versions, and report only what is new since the earlier nights.

    Exit status: 1 for a new failure; otherwise 3 if a cell is an error or none ran; otherwise 0.
    """
    _call("nightly", "nightly", values)


@cli.command()
@click.argument("old")
@click.argument("new")
@flags.exit_zero
@flags.json
def diff(**values: Any) -> None:
    """Compare two runs or bundles: the new failures, the fixes, and what changed around each.

    Exit status: 1 if NEW has a failure that OLD did not; otherwise 0.
    """
    _call("reporting", "diff", values)


@cli.command()
@click.option("--dry-run", is_flag=True, help="Show what would go, and remove nothing.")
@click.option("--limit", metavar="SIZE", help="Shrink to this, such as 5G. Default: TFMATRIX_CACHE_LIMIT, or 12G.")
@click.option("--all", "everything", is_flag=True, help="Remove all that is not in use.")
@flags.json
def gc(**values: Any) -> None:
    """Show what the cache and its images hold, and remove what was used longest ago until they fit the limit."""
    _call("cleaning", "gc", values)


@cli.command()
@click.argument("run")
@click.option("--out", metavar="FILE.zip", help="Default: the run's name, in the current folder.")
@flags.json
def bundle(**values: Any) -> None:
    """Pack a run or a bisection into one zip, to attach to a bug report."""
    _call("reporting", "bundle", values)


@cli.command()
@click.argument("source", metavar="RUN|BUNDLE")
@click.option("--failed", is_flag=True, help="Only the cells that failed, were flaky or were errors.")
@flags.rerunning
@flags.out
@flags.resume
@flags.exit_zero
@flags.json
def rerun(**values: Any) -> None:
    """Run the same scripts in the same locks here, and show the new verdicts beside the old.

    A bundle is a stranger's code, so it runs in Docker unless you pass --backend local.
    """
    _call("rerunning", "rerun", values)


@cli.command()
@flags.json
def doctor(**values: Any) -> None:
    """Check this host, say how to fix what is wrong, and list the TensorFlow versions that its GPU can run.

    Exit status: 0 unless something stops every run; then 3.
    """
    _call("starting", "doctor", values)


@cli.command()
@click.argument("path", default="tfmatrix.toml")
def init(**values: Any) -> None:
    """Write a commented matrix file."""
    _call("starting", "init", values)
