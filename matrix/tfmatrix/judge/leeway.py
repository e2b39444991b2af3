"""How far apart two cells' results may be, given how close their training had stayed until then."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from tfmatrix.judge.tolerance import FIRST_STEPS

AFTER_TRAINING = 1e-2
"""Weights, and what is made with them, drift by this share of their size before the loss shows it."""
MAGNIFICATION = 100
"""A loss is a mean over a batch, so a single result may move by this many times the share that the loss has."""


@dataclass
class Leeway:
    WHOLE_NUMBERS_HOLD: ClassVar[float] = 1e-3
    """Beyond this share a predicted class may flip, and so may a count."""

    rounding: float
    """The share by which the two cells round differently. It is 0 under a tolerance that the user gave."""
    gaps: list[tuple[float, float]] = field(default_factory=list)
    """For each training step, its time and the share by which its two losses differ."""
    parted_at: float = math.inf
    """From this time on, the two runs have gone their own ways."""

    def share_at(self, time: float) -> float:
        if time > self.parted_at:
            return math.inf
        earlier = [gap for step_time, gap in self.gaps if step_time < time]
        if not self.rounding or len(earlier) <= FIRST_STEPS:
            return self.rounding
        return max(self.rounding, AFTER_TRAINING, MAGNIFICATION * max(earlier))
