"""`tfmatrix reduce`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Cancelled, Exit

if TYPE_CHECKING:
    from tfmatrix.workflows.request import Request


@click.command(cls=Command, takes_request=True, takes_rest=True)
@click.argument("targets", nargs=-1, metavar="TARGET|RUN")
@click.option("--good", multiple=True, metavar="SETTING...", help="An end on which the result must still pass.")
@flags.bad
@click.option("--to", metavar="FILE.py", help="The reduced script. Default: repro.py in the run's folder.")
@click.option("--budget", metavar="TIME", help="After this, the best so far is confirmed. Default: 30m.")
@flags.unconfined
@flags.axes
@flags.environment
@flags.running
@flags.out
@flags.resume
@flags.json
def reduce(
    request: Request,
    good: tuple[str, ...],
    bad: tuple[str, ...],
    to: str | None,
    budget: str | None,
    unconfined: bool,
    out: str | None,
    resume: bool,
    as_json: bool,
) -> Exit:
    """Shrink a script, a notebook or a project to one short file that fails in the same way.

    Name a script and its ends, with SETTINGs as `bisect` takes them. Or name the folder of a run, a bisection or `why`.

    Exit status: 0 for a confirmed script; 3 for none.
    """
    from tfmatrix.cli.consent import with_consent
    from tfmatrix.cli.progress import attended
    from tfmatrix.cli.views.reduce import show_reduction
    from tfmatrix.util.files import user_path
    from tfmatrix.workflows.flags import settings_at
    from tfmatrix.workflows.reduction import FinishedReduction, ReduceQuestion, run_reduce
    from tfmatrix.workflows.run import checked_folder

    folder = checked_folder(out, resume)
    ends = settings_at("--good", good), settings_at("--bad", bad)
    script = user_path(to) if to else None

    def work(may_be_unconfined: bool) -> FinishedReduction:
        with attended(show_results=False) as context:
            finished = run_reduce(context, request, ReduceQuestion(*ends, script, budget, may_be_unconfined), folder)
        show_reduction(finished, as_json)
        if context.stop.is_set():
            raise Cancelled
        return finished

    if with_consent(work, unconfined).answer.outcome == "reduced":
        return Exit.OK
    return Exit.ERROR
