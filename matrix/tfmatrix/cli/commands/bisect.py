"""`tfmatrix bisect`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit, UserError

if TYPE_CHECKING:
    from tfmatrix.workflows.request import Request


@click.command(cls=Command, takes_request=True, takes_rest=True)
@click.argument("targets", nargs=-1, metavar="TARGET")
@click.option(
    "--good", multiple=True, metavar="SETTING...", help="An end that passes. Default: stride back to find one."
)
@flags.bad
@click.option("--match", metavar="REGEX", help="Follow only a failure whose message or output matches.")
@click.option("--any-failure", is_flag=True, help="Count any failure as bad, not only the bad end's.")
@click.option("--confidence", type=click.FloatRange(0.5, 0.9999), default=0.98, metavar="P", help="Default: 0.98.")
@click.option("--no-blame", is_flag=True, help="Stop at the neighbouring releases, without swapping their packages.")
@click.option(
    "--commits", is_flag=True, help="Go on from two releases of Keras, or of a pure-Python package, to a commit."
)
@click.option("--repository", metavar="URL|DIR", help="The package's git repository. Default: Keras', on GitHub.")
@flags.axes
@flags.environment
@flags.running
@flags.out
@flags.resume
@flags.json
def bisect(
    request: Request,
    good: tuple[str, ...],
    bad: tuple[str, ...],
    match: str | None,
    any_failure: bool,
    confidence: float,
    no_blame: bool,
    commits: bool,
    repository: str | None,
    out: str | None,
    resume: bool,
    as_json: bool,
) -> Exit:
    """Find the version, and the package, where a failure begins or is fixed.

    A SETTING is KEY=VALUE, such as tensorflow=2.15, numpy=1.26, python=3.9, cuda=11.2, as_of=2023-01-01 or
    env.NAME=1. A bare version means TensorFlow. A file that -r takes, or interpreter=PATH, stands for all of its
    versions. --repeat is the least number of attempts at each end.

    Exit status: 0 for an answer; 3 for none.
    """
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.bisect import show_bisection
    from tfmatrix.model.bisection import Question
    from tfmatrix.workflows.bisection import run_bisection
    from tfmatrix.workflows.flags import settings_at
    from tfmatrix.workflows.request import open_request
    from tfmatrix.workflows.run import checked_folder

    if not request.targets and not request.overrides.names_a_module:
        raise UserError("There is nothing to bisect.", "Name a script: tfmatrix bisect repro.py --good 2.8 --bad 2.15")
    folder = checked_folder(out, resume)
    question = Question(
        good=settings_at("--good", good) or None,
        bad=settings_at("--bad", bad or ("latest",)),
        match=_pattern(match),
        any_failure=any_failure,
        confidence=confidence,
        blame=not no_blame,
        commits=commits,
        repository=repository,
    )
    with open_request(request) as workload, attended(show_results=False) as context:
        finished = run_bisection(context, workload, question, folder)
    show_bisection(finished, as_json)
    if finished.answer.outcome == "inconclusive":
        return Exit.ERROR
    return Exit.OK


def _pattern(match: str | None) -> str | None:
    from tfmatrix.config.options import check_pattern
    from tfmatrix.workflows.flags import at_flag

    if match:
        with at_flag("--match"):
            check_pattern(match)
    return match
