"""An exception as an event."""

import traceback
from typing import Any, Dict

from tfmatrix_probe import frames


def describe(error: BaseException) -> Dict[str, Any]:
    stack = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(frames.PROBE)
    ]
    own = [frame for frame in stack if frames.is_users(frame.filename)]
    where = frames.describe(own[-1].filename, own[-1].lineno or 0) if own else ""
    if isinstance(error, SyntaxError) and error.filename and frames.is_users(error.filename):
        where = frames.describe(error.filename, error.lineno or 0)
    try:
        message = str(error)
    except Exception:
        message = ""
    return {
        "type": type(error).__name__,
        "message": message if len(message) < 8000 else message[:4000] + "\n...\n" + message[-4000:],
        "where": where,
        "module": error.name or "" if isinstance(error, ModuleNotFoundError) else "",
        "errno": error.errno if isinstance(error, OSError) and isinstance(error.errno, int) else None,
        "is_memory": isinstance(error, MemoryError),
    }


def show(error: BaseException) -> None:
    """Print it as Python would have, without the probe's frames above the script's."""
    import sys

    trace = error.__traceback__
    while trace and (
        trace.tb_frame.f_code.co_filename.startswith(frames.PROBE) or "runpy" in trace.tb_frame.f_code.co_filename
    ):
        trace = trace.tb_next
    sys.excepthook(type(error), error.with_traceback(trace), trace)
