"""One cell's arrays beside another's."""

import math
from collections.abc import Sequence
from statistics import median

from tfmatrix.judge.findings import fault
from tfmatrix.judge.leeway import Leeway
from tfmatrix.judge.reported import ArrayKey, Controls, Reported, distance, size_of
from tfmatrix.judge.tolerance import ROUNDING, SPREADS, Tolerance
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import ProbeEvent

SUBJECTS = {"prediction": "The prediction", "evaluation": "The evaluated loss", "validation": "The validation loss"}


def first_mismatch(
    ours: Reported, theirs: Reported, controls: Controls, tolerance: Tolerance, leeway: Leeway, name: str
) -> Outcome | None:
    """`name` is the reference's. Arrays made after the runs have parted need only have the same shape."""
    their_arrays = theirs.arrays
    for key, our_array in ours.arrays.items():
        their_array = their_arrays.get(key)
        if their_array is None:
            continue
        share = leeway.share_at(our_array["t"])
        mismatch = _other_shape(our_array, their_array, name)
        if not mismatch and share != math.inf:
            their_values = theirs.values(their_array)
            floor = tolerance.atol + _rounding(our_array, their_values, share)
            floor += SPREADS * _spread(key, controls)
            mismatch = _other_values(our_array, ours.values(our_array), their_values, floor, tolerance.rtol, name)
        if mismatch:
            return mismatch
    return None


def mismatch_of(
    our_array: ProbeEvent, ours: Reported, their_array: ProbeEvent, theirs: Reported, tolerance: Tolerance, name: str
) -> Outcome | None:
    """For two arrays that only rounding may set apart, with no chance or training between them."""
    their_values = theirs.values(their_array)
    floor = tolerance.atol + _rounding(our_array, their_values, ROUNDING.get(tolerance.precision, 0))
    if other_shape := _other_shape(our_array, their_array, name):
        return other_shape
    return _other_values(our_array, ours.values(our_array), their_values, floor, tolerance.rtol, name)


def _other_shape(our_array: ProbeEvent, their_array: ProbeEvent, name: str) -> Outcome | None:
    shape = tuple(our_array["shape"])
    their_shape = tuple(their_array["shape"])
    if shape == their_shape:
        return None
    text = f"{_subject(our_array)} has the shape {shape}, and {their_shape} in {name}."
    return fault(Kind.MISMATCH, text, where=our_array.get("where", ""))


def _other_values(
    our_array: ProbeEvent, ours: Sequence[float], theirs: Sequence[float], floor: float, rtol: float, name: str
) -> Outcome | None:
    worst = _worst_place(ours, theirs, floor, rtol)
    if worst is None:
        return None
    subject = _subject(our_array)
    shape = tuple(our_array["shape"])
    numbers = f"{ours[worst]:.6g}, and {theirs[worst]:.6g} in {name}"
    text = f"{subject} is {numbers}."
    if shape:
        text = f"{subject}, of shape {shape}, differs most at {_index_of(worst, shape)}: {numbers}."
    return fault(Kind.MISMATCH, text, where=our_array.get("where", ""))


def _subject(array: ProbeEvent) -> str:
    if "where" not in array:  # The script reported it, under a name of its own.
        return str(array["name"])
    subject = SUBJECTS.get(array["name"], "The result")
    if array["call"] > 1:
        subject += f" number {array['call']}"
    return subject


def _spread(key: ArrayKey, controls: Controls) -> float:
    """The furthest that chance moves an element."""
    spread = 0.0
    first = controls.first
    for run in controls.runs:
        if key in run.arrays and key in first.arrays:
            gaps = map(distance, run.values(run.arrays[key]), first.values(first.arrays[key]))
            spread = max(spread, *gaps, 0)
    return spread


def _worst_place(ours: Sequence[float], theirs: Sequence[float], floor: float, rtol: float) -> int | None:
    """The place of the element that is furthest beyond its bound, or None if all are within theirs."""
    worst = None
    largest_excess = 0.0
    for place, (our_value, their_value) in enumerate(zip(ours, theirs, strict=False)):
        excess = distance(our_value, their_value) - floor - rtol * size_of(their_value)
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


def _rounding(our_array: ProbeEvent, their_values: Sequence[float], share: float) -> float:
    """A sum whose terms cancel is small, and has the rounding error of its larger neighbours."""
    sizes = [size for size in map(size_of, their_values) if size]
    if not share or not sizes:
        return 0
    share = max(share, ROUNDING.get(our_array.get("precision", ""), 0))
    # Most of a classifier's predictions are near zero, so their median says little of its scale.
    root_mean_square = math.hypot(*sizes) / math.sqrt(len(sizes))
    if "where" in our_array:
        return share * root_mean_square
    return share * median(sizes)
