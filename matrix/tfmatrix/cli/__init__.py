"""The command line, which is the only part of tfmatrix that prints.

A module in `commands/` turns words into a typed request and calls a workflow. A module in `views/` turns the result
into text.
"""

import contextlib
import io
import os
import sys
from typing import NoReturn

from tfmatrix.cli.commands import cli
from tfmatrix.util.errors import Exit


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The terminal's encoding may lack some of the letters in a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    status = _run_command()
    if status == Exit.INTERRUPTED:
        _exit_at_once(status)
    sys.exit(status)


def _run_command() -> int:
    try:
        cli.main(prog_name="tfmatrix")
    except SystemExit as leaving:
        return _status_of(leaving)
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BaseException as error:  # A panic in a library that is written in Rust is no `Exception`.
        from tfmatrix.cli.failures import explain_failure

        return explain_failure(error)


def _status_of(leaving: SystemExit) -> int:
    if leaving.code is None:
        return Exit.OK
    if isinstance(leaving.code, int):
        return leaving.code
    return Exit.FAILED


def _exit_at_once(status: int) -> NoReturn:
    """A thread may still be inside a stalled download, and an ordinary exit would wait for it."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
