"""Reports whether what a model gives outside training is finite: validation, evaluation and predictions."""

import math
import sys
import time
from typing import Any, Dict, Optional, Sequence, Tuple

from tfmatrix_probe import compared, events, frames, steps, tensors

BUDGET = 20
"""After predictions are read, this many times that long passes before the next are."""
_reported: Dict[Tuple[str, str], Tuple[Any, ...]] = {}
_next_reading: Dict[frames.Site, float] = {}


def loss(model: str, what: str, value: Optional[float], site: frames.Site) -> None:
    if value is not None:
        compared.result(what, [sys.modules["numpy"].float64(value)], site)
        _report(model, what, site, is_finite=math.isfinite(value), value=str(value))


def predictions(model: str, outputs: Sequence[Any], site: frames.Site, is_the_scripts: bool = True) -> None:
    """Only NaN counts, because a masked logit is rightly infinite. Keras also calls a model for its own ends."""
    if is_the_scripts:
        compared.result("prediction", outputs, site)
    began = time.perf_counter()
    if began < _next_reading.get(site, 0.0):
        return
    numpy = sys.modules["numpy"]
    arrays = tensors.arrays_of_floats(outputs)
    if arrays:
        count = 0
        size = 0
        for array in arrays:
            count += int(numpy.isnan(array).sum())
            size += int(array.size)
        _report(model, "prediction", site, is_finite=not count, count=count, size=size)
    ended = time.perf_counter()
    _next_reading[site] = ended + BUDGET * (ended - began)


def _report(model: str, what: str, site: frames.Site, is_finite: bool, **details: Any) -> None:
    """A loop of calls writes an event only when there is news. A bad result is news again after more training."""
    trained = 0
    if not is_finite:
        trained = steps.process.trained
    state = (site, is_finite, trained)
    if _reported.get((model, what)) != state:
        _reported[model, what] = state
        events.emit("result", model=model, what=what, where=frames.where(site), finite=is_finite, **details)
