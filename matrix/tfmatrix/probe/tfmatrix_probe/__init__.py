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
    stream = steps.stream("scenario", "scenario")
    if loss is not None:
        loss = float(loss)
    stream.step(loss)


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
    dtype = getattr(value, "dtype", None)
    precision = getattr(dtype, "name", "")
    if expected is None:
        _save_array(name, actual, precision)
    else:
        _check_array(name, actual, numpy.asarray(expected, dtype="float64"), tolerance)


def _save_array(name: str, actual: Any, precision: str) -> None:
    file = "array-%d-%d" % (os.getpid(), next(events.serial))
    actual.tofile(os.path.join(events.job["out"], file))
    events.emit("array", name=str(name), shape=actual.shape, file=file, precision=precision)


def _check_array(name: str, actual: Any, expected: Any, tolerance: Any) -> None:
    import numpy

    if expected.shape != actual.shape:
        events.emit("wrong", name=str(name), shape=actual.shape, expected_shape=expected.shape)
        return
    tolerance = numpy.asarray(tolerance, dtype="float64")
    bound = numpy.broadcast_to(tolerance, actual.shape)
    excess = _excess(actual, expected, bound)
    is_wrong = excess > 0
    if not is_wrong.any():
        return
    worst: Any = ()  # This is the index of a scalar's only element.
    if actual.shape:
        worst = numpy.unravel_index(excess.argmax(), actual.shape)
    events.emit(
        "wrong",
        name=str(name),
        shape=actual.shape,
        index=[int(each) for each in worst],
        actual=float(actual[worst]),
        expected=float(expected[worst]),
        bound=float(bound[worst]),
        count=int(is_wrong.sum()),
    )


def _excess(actual: Any, expected: Any, bound: Any) -> Any:
    """How far each element is beyond its bound. Two NaNs agree, and a NaN on one side is infinitely far."""
    import numpy

    with numpy.errstate(all="ignore"):
        excess = numpy.abs(actual - expected) - bound
    excess = numpy.where(numpy.isnan(excess), numpy.inf, excess)
    are_equal = actual == expected
    are_both_nan = numpy.isnan(actual) & numpy.isnan(expected)
    return numpy.where(are_equal | are_both_nan, 0.0, excess)
