"""`tfmatrix triage`."""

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
@click.option("--good", multiple=True, metavar="SETTING...", help="An end that passes. Default: search for one.")
@flags.bad
@click.option("--budget", metavar="TIME", help="The time that the stages share. Default: 2h.")
@click.option("--repository", metavar="URL|DIR", help="Where to search for the commit. Default: Keras', on GitHub.")
@flags.unconfined
@flags.axes
@flags.environment
@flags.running
@flags.out
@flags.resume
@flags.json
def triage(
    request: Request,
    good: tuple[str, ...],
    bad: tuple[str, ...],
    budget: str | None,
    repository: str | None,
    unconfined: bool,
    out: str | None,
    resume: bool,
    as_json: bool,
) -> Exit:
    """Go from a failing script to a bug report: bisect it, explain it, reduce it and bundle it.

    Name a script and its ends, with SETTINGs as `bisect` takes them. Or name the folder of a run.

    Exit status: 0 if there is a failure and a bundle of it; otherwise 3.
    """
    from tfmatrix.cli.consent import with_consent
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.triage import show_triage
    from tfmatrix.workflows.flags import settings_at
    from tfmatrix.workflows.triaging import FinishedTriage, TriageQuestion, run_triage

    ends = settings_at("--good", good), settings_at("--bad", bad)

    def work(may_be_unconfined: bool) -> FinishedTriage:
        question = TriageQuestion(*ends, budget, repository, may_be_unconfined)
        with attended(show_results=False) as context:
            return run_triage(context, request, question, out, resume)

    finished = with_consent(work, unconfined)
    show_triage(finished, as_json)
    if finished.answer.bundle:
        return Exit.OK
    return Exit.ERROR
