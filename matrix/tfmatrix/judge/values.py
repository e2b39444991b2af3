"""One cell's losses and arrays beside another's."""

import array
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from tfmatrix.judge.findings import fault
from tfmatrix.judge.tolerance import ROUNDING, Tolerance, coarsest
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.timeline import Step, Stream, Timeline

FIRST_STEPS = 5
"""Training cannot make much of rounding in so few steps. A wrong operation shows in them."""
CLOSE = 0.1
"""Losses within this share of their bound differ only by rounding."""
LEAP = 30
"""Drift does not take a loss from close to this many bounds away in one step."""
AFTER_TRAINING = 1e-2
"""Weights, and what is made with them, drift by this share of their size before the loss shows it."""


@dataclass(frozen=True)
class Reported:
    timeline: Timeline
    folder: Path

    @property
    def arrays(self) -> dict[tuple[str, int], dict[str, Any]]:
        """By name, and by how many of that name came before."""
        found: dict[tuple[str, int], dict[str, Any]] = {}
        counts: dict[str, int] = defaultdict(int)
        for event in self.timeline.all("array"):
            found[event["name"], counts[event["name"]]] = event
            counts[event["name"]] += 1
        return found

    def values(self, event: dict[str, Any]) -> Sequence[float]:
        values, path = array.array("d"), self.folder / Path(event["file"]).name
        data = path.read_bytes() if path.is_file() else b""
        values.frombytes(data[: len(data) // 8 * 8])
        return values


class Agreement(NamedTuple):
    mismatch: Outcome | None = None
    drift: str = ""
    """A note on losses that parted in a way that accuses nobody."""


class _Pair(NamedTuple):
    """One step in both cells."""

    step: Step
    ours: float
    theirs: float
    bounds_apart: float


def has_common_ground(ours: Reported, theirs: Reported) -> bool:
    return bool(ours.timeline.loss_streams and theirs.timeline.loss_streams) or bool(ours.arrays.keys() & theirs.arrays)


def agreement(ours: Reported, theirs: Reported, tolerance: Tolerance, name: str) -> Agreement:
    """Once two runs have parted for an innocent reason, all that is left to compare is where their losses end."""
    parted_at, drift = math.inf, ""
    for mine, other in zip(ours.timeline.loss_streams, theirs.timeline.loss_streams, strict=False):
        pairs = list(_pairs(mine, other, tolerance))
        first = next((index for index, pair in enumerate(pairs) if pair.bounds_apart > 1), None)
        if first is None:
            continue
        step, loss, wanted, _ = pairs[first]
        has_parted = tolerance.draws_differ or parted_at < step.time
        if not (has_parted or (tolerance.precision and _is_drift(pairs, first))):
            text = f"The loss at step {step.number} is {loss:.6g}, and {wanted:.6g} in {name}."
            return Agreement(fault("mismatch", text, step.number))
        if ending := _unlike_ending(pairs, name):
            return Agreement(fault("mismatch", ending, step.number))
        if not has_parted:
            drift = (
                f"The loss follows {name} up to step {step.number - 1:,}, and then drifts, as rounding makes training "
                "do. From there on, only the level at which it ends was compared."
            )
        parted_at = min(parted_at, step.time)
    return Agreement(next(_unlike_arrays(ours, theirs, tolerance, name, parted_at), None), drift)


def _distance(value: float, wanted: float) -> float:
    if value == wanted or (math.isnan(value) and math.isnan(wanted)):
        return 0
    return abs(value - wanted) if math.isfinite(value - wanted) else math.inf


def _bounds_apart(value: float, wanted: float, bound: float) -> float:
    distance = _distance(value, wanted)
    if distance in (0, math.inf):
        return distance
    return distance / bound if bound else math.inf


def _pairs(mine: Stream, other: Stream, tolerance: Tolerance) -> Iterator[_Pair]:
    twins = {step.number: step for step in other.steps}
    for step in mine.steps:
        twin = twins.get(step.number)
        if step.loss is not None and twin is not None and twin.loss is not None:
            bound = tolerance.atol + tolerance.rtol * abs(twin.loss) + step.noise + twin.noise
            yield _Pair(step, step.loss, twin.loss, _bounds_apart(step.loss, twin.loss, bound))


def _is_drift(pairs: Sequence[_Pair], first_apart: int) -> bool:
    """Whether the runs began as close as rounding allows, and then parted by degrees."""
    if first_apart < FIRST_STEPS or any(pair.bounds_apart > CLOSE for pair in pairs[:FIRST_STEPS]):
        return False
    before = max(pair.bounds_apart for pair in pairs[:first_apart])
    return pairs[first_apart].bounds_apart <= LEAP * max(1, before / CLOSE)


def _unlike_ending(pairs: Sequence[_Pair], name: str) -> str:
    """The last fifths must be apart by half of the larger, by a quarter of the loss's fall, and by more than noise."""
    last = pairs[-max(FIRST_STEPS, len(pairs) // 5) :]
    ours, theirs = [pair.ours for pair in last], [pair.theirs for pair in last]
    level, wanted = median(ours), median(theirs)
    fall = abs(fmean(pair.theirs for pair in pairs[:FIRST_STEPS]) - wanted)
    overlap = min(ours) <= max(theirs) and min(theirs) <= max(ours)
    if overlap or _distance(level, wanted) <= max(abs(level) / 2, abs(wanted) / 2, fall / 4):
        return ""
    return f"The loss ends near {level:.3g}, and near {wanted:.3g} in {name}."


def _unlike_arrays(
    ours: Reported, theirs: Reported, tolerance: Tolerance, name: str, parted_at: float
) -> Iterator[Outcome]:
    others = theirs.arrays
    for key, event in ours.arrays.items():
        if key not in others:
            continue
        shape = tuple(event["shape"])
        if shape != tuple(others[key]["shape"]):
            yield fault("mismatch", f"{key[0]} has the shape {shape}, and {tuple(others[key]['shape'])} in {name}.")
        if event["t"] > parted_at or (tolerance.draws_differ and not ours.timeline.loss_streams):
            continue
        values, wanted = ours.values(event), theirs.values(others[key])
        floor = tolerance.atol + _rounding(event, wanted, tolerance, ours.timeline)
        excesses = (_distance(a, b) - floor - tolerance.rtol * _size(b) for a, b in zip(values, wanted, strict=False))
        excess, worst = max(((excess, place) for place, excess in enumerate(excesses)), default=(0, 0))
        if excess > 0:
            index = tuple(worst // math.prod(shape[axis + 1 :]) % shape[axis] for axis in range(len(shape)))
            numbers = f"{values[worst]:.6g}, and {wanted[worst]:.6g} in {name}"
            yield fault("mismatch", f"{key[0]}, of shape {shape}, differs most at {index}: {numbers}.")


def _size(value: float) -> float:
    return abs(value) if math.isfinite(value) else 0


def _rounding(event: dict[str, Any], wanted: Sequence[float], tolerance: Tolerance, timeline: Timeline) -> float:
    """A sum whose terms cancel is small, and has the rounding error of its larger neighbours."""
    sizes = [size for size in map(_size, wanted) if size] if tolerance.precision else []
    if not sizes:
        return 0
    share = ROUNDING[coarsest(tolerance.precision, event.get("precision", ""))]
    if any(loop.count > FIRST_STEPS and loop.began < event["t"] for loop in timeline.training):
        share = max(share, AFTER_TRAINING)
    return share * median(sizes)
