"""The errors that end a command with one line and an exit status."""

import sys

from tfmatrix.model.cell_error import CellError
from tfmatrix.report.text import clean
from tfmatrix.util.errors import Cancelled, Exit, UserError


def explain_failure(error: Exception) -> Exit:
    """An error of any other class is a bug in tfmatrix, so it is raised again with its traceback."""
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
    raise error


def _complain(message: str) -> None:
    print(f"tfmatrix: {clean(message)}", file=sys.stderr)
