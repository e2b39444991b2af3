"""`tfmatrix why`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit

if TYPE_CHECKING:
    from tfmatrix.workflows.request import Request


@click.command(cls=Command, takes_request=True, takes_rest=True)
@click.argument("targets", nargs=-1, metavar="TARGET|RUN")
@click.option("--good", multiple=True, metavar="SETTING...", help="An end that passes, to hold the bad one against.")
@flags.bad
@click.option("--no-switches", is_flag=True, help="Only find the place, and try no workaround.")
@flags.axes
@flags.environment
@flags.running
@flags.out
@flags.resume
@flags.json
def why(
    request: Request,
    good: tuple[str, ...],
    bad: tuple[str, ...],
    no_switches: bool,
    out: str | None,
    resume: bool,
    as_json: bool,
) -> Exit:
    """Find the step and the layer at which a script goes wrong, and what makes it pass.

    Name a script and its ends, with SETTINGs as `bisect` takes them. Or name the folder of a run or a bisection, and
    choose among its failures with --only.

    Exit status: 0 for a place or a workaround; 3 for neither.
    """
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.why import show_why
    from tfmatrix.workflows.flags import settings_at
    from tfmatrix.workflows.inquiry import WhyQuestion, run_why
    from tfmatrix.workflows.run import checked_folder

    folder = checked_folder(out, resume)
    question = WhyQuestion(settings_at("--good", good), settings_at("--bad", bad), tries_switches=not no_switches)
    with attended(show_results=False) as context:
        finished = run_why(context, request, question, folder)
    show_why(finished, as_json)
    if finished.answer.is_an_answer:
        return Exit.OK
    return Exit.ERROR
