"""Telling a shutdown from a script's own end. A shutdown signals processes one by one, and the script may be first."""

import re
import signal
from pathlib import Path

from tfmatrix.backends.base import Process
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Timeline
from tfmatrix.runtime.stop import Stop
from tfmatrix.util.files import is_plain_file

SIGNALS_FILE = "signals"
"""The probe has Python write a byte there for each signal that the script handles."""
LATEST_SIGNALS = 2**16
ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGINT", "SIGKILL")
"""By name, because Windows lacks some and must still import this."""
NAMES_A_SIGNAL = re.compile(r"\bSIG(TERM|HUP|INT)\b|\bKeyboardInterrupt\b|status (-15|143)\b")


def rule_out_shutdown(process: Process, exit_code: int | None, timeline: Timeline, out: Path, stop: Stop) -> None:
    """Raise `Cancelled` if the runner is told to end too, and `CellError` if only the cell's parent was."""
    stop.check()
    if not _may_have_been_signalled(exit_code, timeline, out):
        return
    stop.wait_for_shutdown()
    if process.was_told_to_end():
        problem = "The cell was ended from outside, as it is when the host or Docker shuts down."
        raise CellError(Kind.NOT_RUN, f"{problem} --resume runs it again.")


def _may_have_been_signalled(exit_code: int | None, timeline: Timeline, out: Path) -> bool:
    numbers = {signal.Signals[name] for name in ENDING_SIGNALS}
    if exit_code in {128 + number for number in numbers}:
        return True
    if numbers & _handled_signals(out):
        return True
    end = timeline.last("end") or {}
    if end.get("own_signals"):
        return True
    return bool(exit_code) and _may_have_lost_a_child(timeline)


def _handled_signals(out: Path) -> set[int]:
    path = out / SIGNALS_FILE
    if not is_plain_file(path):
        return set()
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - LATEST_SIGNALS))
        return set(stream.read(LATEST_SIGNALS))


def _may_have_lost_a_child(timeline: Timeline) -> bool:
    raised = timeline.raised()
    if raised is None:
        return bool(timeline.last("forked"))
    return raised.type == "BrokenProcessPool" or bool(NAMES_A_SIGNAL.search(raised.message))
