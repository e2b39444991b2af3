"""The errors that end a command with one line and an exit status."""

import contextlib
import sys

from tfmatrix.cli import crash_log
from tfmatrix.model.cell_error import CellError
from tfmatrix.report.text import clean, one_line
from tfmatrix.util.errors import Cancelled, Exit, UserError

LONGEST_QUOTE = 200


def explain_failure(error: BaseException) -> Exit:
    """An error of any other class is a bug in tfmatrix, and its traceback goes into a log."""
    if isinstance(error, UserError):
        _complain(str(error))
        return Exit.USAGE
    if isinstance(error, CellError):
        _complain(error.message)
        return Exit.ERROR
    if isinstance(error, Cancelled):
        _complain("Interrupted.")
        return Exit.INTERRUPTED
    if isinstance(error, OSError):
        _complain(f"The host failed: {error}.")
        return Exit.ERROR
    _report_crash(error)
    return Exit.ERROR


def _report_crash(error: BaseException) -> None:
    quote = one_line(repr(error))[:LONGEST_QUOTE]
    lead = f"tfmatrix itself crashed with {quote}. Finished attempts are kept for --resume."
    text = crash_log.describe(error)
    log = crash_log.save(text)
    if log:
        _complain(f"{lead} Please report this with the log, which quotes your command: {log}")
    else:
        _complain(f"{lead} No log could be written, so please report this with what follows.\n{text}")


def _complain(message: str) -> None:
    with contextlib.suppress(OSError):  # The exit status must still be right when nothing can be printed.
        print(f"tfmatrix: {clean(message)}", file=sys.stderr)
