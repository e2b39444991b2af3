"""The bars with which the page of `why` shows the difference layer by layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.model.why import LayerDifference

SMALLEST = 1e-8
"""A difference of this size, which is below float32's rounding, has a bar of no length."""
PIXELS_A_DECADE = 22
LARGE_RESULT = 1e-4
LARGE_GRADIENT = 1e-3


@dataclass(frozen=True)
class Bar:
    length: int
    label: str
    is_large: bool


@dataclass(frozen=True)
class Row:
    layer: str
    bars: tuple[Bar | None, Bar | None]
    """That of the result, and that of the gradient."""


def bars_of(layers: Sequence[LayerDifference]) -> list[Row]:
    return [Row(each.layer, (_bar(each.forward, LARGE_RESULT), _bar(each.backward, LARGE_GRADIENT))) for each in layers]


def _bar(error: float | None, large: float) -> Bar | None:
    if error is None:
        return None
    shown = min(1, max(SMALLEST, error))
    decades = math.log10(shown / SMALLEST)
    return Bar(round(PIXELS_A_DECADE * decades), f"{error:.2g}", is_large=error > large)
