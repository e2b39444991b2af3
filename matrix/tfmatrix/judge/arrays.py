"""One cell's arrays beside another's."""

import math
from collections.abc import Sequence
from statistics import median

from tfmatrix.judge.findings import fault
from tfmatrix.judge.reported import Reported, distance
from tfmatrix.judge.tolerance import FIRST_STEPS, ROUNDING, Tolerance, coarsest
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import ProbeEvent, Timeline

AFTER_TRAINING = 1e-2
"""Weights, and what is made with them, drift by this share of their size before the loss shows it."""


def first_mismatch(
    ours: Reported, theirs: Reported, tolerance: Tolerance, name: str, parted_at: float
) -> Outcome | None:
    """`name` is the reference's. Arrays made after the time `parted_at` need only have the same shape."""
    their_arrays = theirs.arrays
    # Without losses, there is no telling when other random draws began to matter.
    may_differ_throughout = tolerance.draws_differ and not ours.timeline.loss_streams
    for key, our_array in ours.arrays.items():
        their_array = their_arrays.get(key)
        if their_array is None:
            continue
        shape = tuple(our_array["shape"])
        their_shape = tuple(their_array["shape"])
        if shape != their_shape:
            return fault(Kind.MISMATCH, f"{key.name} has the shape {shape}, and {their_shape} in {name}.")
        if our_array["t"] > parted_at or may_differ_throughout:
            continue

        our_values = ours.values(our_array)
        their_values = theirs.values(their_array)
        floor = tolerance.atol + _rounding(our_array, their_values, tolerance, ours.timeline)
        worst = _worst_place(our_values, their_values, floor, tolerance.rtol)
        if worst is not None:
            numbers = f"{our_values[worst]:.6g}, and {their_values[worst]:.6g} in {name}"
            text = f"{key.name}, of shape {shape}, differs most at {_index_of(worst, shape)}: {numbers}."
            return fault(Kind.MISMATCH, text)
    return None


def _worst_place(ours: Sequence[float], theirs: Sequence[float], floor: float, rtol: float) -> int | None:
    """The place of the element that is furthest beyond its bound, or None if all are within theirs."""
    worst = None
    largest_excess = 0.0
    for place, (our_value, their_value) in enumerate(zip(ours, theirs, strict=False)):
        excess = distance(our_value, their_value) - floor - rtol * _size(their_value)
        if excess > 0 and excess >= largest_excess:
            worst = place
            largest_excess = excess
    return worst


def _index_of(place: int, shape: Sequence[int]) -> tuple[int, ...]:
    """Turn a place in the flattened array into an index with a number for each axis."""
    index: list[int] = []
    for length in reversed(shape):
        place, position = divmod(place, length)
        index.insert(0, position)
    return tuple(index)


def _size(value: float) -> float:
    if math.isfinite(value):
        return abs(value)
    return 0


def _rounding(our_array: ProbeEvent, their_values: Sequence[float], tolerance: Tolerance, timeline: Timeline) -> float:
    """A sum whose terms cancel is small, and has the rounding error of its larger neighbours."""
    if not tolerance.precision:
        return 0
    sizes = [size for size in map(_size, their_values) if size]
    if not sizes:
        return 0
    precision = coarsest(tolerance.precision, our_array.get("precision", ""))
    share = ROUNDING[precision]
    if _has_trained_before(our_array["t"], timeline):
        share = max(share, AFTER_TRAINING)
    return share * median(sizes)


def _has_trained_before(time: float, timeline: Timeline) -> bool:
    return any(loop.count > FIRST_STEPS and loop.began < time for loop in timeline.training)
