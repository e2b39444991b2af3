"""The command line, which is the only part of tfmatrix that prints.

Commands import the rest of tfmatrix only when they run, which keeps `--help` quick.
"""

import contextlib
import io
import os
import sys
from typing import NoReturn

from tfmatrix.cli.commands import cli
from tfmatrix.model.cell_error import CellError
from tfmatrix.util.errors import Cancelled, Exit, UserError


def main() -> NoReturn:
    status: int = Exit.OK
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal's encoding may lack a name's letters
    try:
        cli.main(prog_name="tfmatrix")
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    except UserError as error:
        status = _say(str(error), Exit.USAGE)
    except CellError as error:
        status = _say(error.message, Exit.ERROR)
    except Cancelled:
        status = _say("Interrupted.", Exit.INTERRUPTED)
    except OSError as error:
        status = _say(f"The host failed: {error}.", Exit.ERROR)
    if status == Exit.INTERRUPTED:  # a thread may still be inside a stalled download, and must not hold the exit
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError):
                stream.flush()
        os._exit(status)
    sys.exit(status)


def _say(message: str, status: Exit) -> Exit:
    from tfmatrix.report.text import clean

    print(f"tfmatrix: {clean(message)}", file=sys.stderr)
    return status
