"""Reports whether what a model gives outside training is finite: validation, evaluation and predictions."""

import math
import sys
import time
from typing import Any, Dict, Iterable, Optional, Tuple

from tfmatrix_probe import events, frames, steps

BUDGET = 20
"""After predictions are read, this many times that long passes before the next are."""
_reported: Dict[Tuple[str, str], Tuple[Any, ...]] = {}
_next_reading: Dict[frames.Site, float] = {}


def loss(model: str, what: str, value: Optional[float], site: frames.Site) -> None:
    if value is not None:
        _report(model, what, site, is_finite=math.isfinite(value), value=str(value))


def predictions(model: str, outputs: Iterable[Any], site: frames.Site) -> None:
    """Only NaN counts, because a masked logit is rightly infinite."""
    began = time.perf_counter()
    if began < _next_reading.get(site, 0.0):
        return
    numpy = sys.modules["numpy"]
    arrays = [each._numpy() if type(each).__name__ == "EagerTensor" else each for each in outputs]
    floats = [each for each in arrays if isinstance(each, (numpy.ndarray, numpy.generic)) and each.dtype.kind == "f"]
    if floats:
        count = sum(int(numpy.isnan(each).sum()) for each in floats)
        size = sum(int(each.size) for each in floats)
        _report(model, "prediction", site, is_finite=not count, count=count, size=size)
    _next_reading[site] = time.perf_counter() + BUDGET * (time.perf_counter() - began)


def _report(model: str, what: str, site: frames.Site, is_finite: bool, **details: Any) -> None:
    """A loop of calls writes an event only when there is news."""
    state = (site, is_finite, 0 if is_finite else steps.trained[0])
    if _reported.get((model, what)) != state:
        _reported[model, what] = state
        events.emit("result", model=model, what=what, where=frames.where(site), finite=is_finite, **details)
