"""`tfmatrix doctor`."""

import click

from tfmatrix.cli import flags
from tfmatrix.cli.command import Command
from tfmatrix.util.errors import Exit


@click.command(cls=Command)
@flags.json
def doctor(as_json: bool) -> Exit:
    """Check this host, say how to fix what is wrong, and list the TensorFlow versions that its GPU can run.

    Exit status: 0 unless something stops every run; then 3.
    """
    from tfmatrix.cli.views.doctor import show_examination
    from tfmatrix.gpu.host import describe_host
    from tfmatrix.runtime.context import Context
    from tfmatrix.workflows.doctor import examine, support

    host = describe_host()
    checks = examine(Context(), host)
    show_examination(host, checks, support(host), as_json)
    if any(check.status == "problem" for check in checks):
        return Exit.ERROR
    return Exit.OK
