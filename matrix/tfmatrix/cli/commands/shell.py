"""`tfmatrix shell`."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command

if TYPE_CHECKING:
    from tfmatrix.workflows.request import Request


@click.command(cls=Command, takes_request=True, takes_rest=True)
@flags.axes
@flags.environment
def shell(request: Request) -> int:
    """Open a shell in one environment, or run the command after `--` in it.

    It works in the current folder itself, not in a copy, and exits with the command's status.
    """
    import signal

    from tfmatrix.cli.progress import attended
    from tfmatrix.workflows.shell import prepare_shell, shell_spec

    spec = shell_spec(request.overrides)
    with contextlib.ExitStack() as stack:
        with attended() as context:
            prepared = prepare_shell(context, spec, stack)
        launch = prepared.launch(context, stack)
        # A local shell handles Ctrl-C for itself, so the signal must not end this process.
        signal.signal(signal.SIGINT, lambda *_: context.stop.set())
        return prepared.interact(launch)
