"""What a scenario may tell tfmatrix. This is all of the probe that is public.

The probe is the only code of tfmatrix's inside a cell. It uses the standard library of Python 3.6 and nothing else,
and it writes to a file of its own, never to the script's output.
"""

import os
import sys
from typing import Any, Optional

from tfmatrix_probe import events, steps

__all__ = ["array", "decline", "measure", "note", "step"]


def step(loss: Optional[float] = None) -> None:
    """Report one completed training step."""
    steps.stream("scenario", "scenario").step(None if loss is None else float(loss))


def note(text: str) -> None:
    """Add a note to the cell."""
    events.emit("note", text=str(text))


def measure(name: str, value: float) -> None:
    """Record a number, such as a wait in seconds."""
    events.emit("measure", name=str(name), value=float(value))


def decline(reason: str) -> None:
    """End the script and skip the cell, because this environment cannot express the scenario."""
    events.emit("decline", reason=str(reason))
    sys.exit(0)


def array(name: str, value: Any, expected: Any = None, tolerance: Any = 0.0) -> None:
    """Report an array for `--compare`.

    With `expected`, it is checked here instead: an element further from that than `tolerance`, a number or an array,
    makes the cell a mismatch.
    """
    import numpy

    actual = numpy.asarray(value, dtype="float64")
    precision = getattr(getattr(value, "dtype", None), "name", "")
    if expected is None:
        file = "array-%d-%d" % (os.getpid(), next(events.serial))
        actual.tofile(os.path.join(events.job["out"], file))
        events.emit("array", name=str(name), shape=actual.shape, file=file, precision=precision)
        return
    wanted = numpy.asarray(expected, dtype="float64")
    if wanted.shape != actual.shape:
        events.emit("wrong", name=str(name), shape=actual.shape, expected_shape=wanted.shape)
        return
    bound = numpy.broadcast_to(numpy.asarray(tolerance, dtype="float64"), actual.shape)
    with numpy.errstate(all="ignore"):
        excess = numpy.abs(actual - wanted) - bound
    same = (actual == wanted) | (numpy.isnan(actual) & numpy.isnan(wanted))
    excess = numpy.where(same, 0.0, numpy.where(numpy.isnan(excess), numpy.inf, excess))
    if (excess > 0).any():
        worst = numpy.unravel_index(excess.argmax(), actual.shape) if actual.shape else ()
        events.emit(
            "wrong",
            name=str(name),
            shape=actual.shape,
            index=[int(each) for each in worst],
            actual=float(actual[worst]),
            expected=float(wanted[worst]),
            bound=float(bound[worst]),
            count=int((excess > 0).sum()),
        )
