"""The numbers that an attempt's record keeps beside its outcome."""

import math
from collections.abc import Sequence
from statistics import median

from tfmatrix.judge import gpu, loops
from tfmatrix.judge.rules.starved import input_wait
from tfmatrix.model.timeline import Timeline

CURVE_POINTS = 300
Curve = tuple[tuple[float, float], ...]


def measures(timeline: Timeline) -> dict[str, float]:
    found = {}
    for event in timeline.all("measure"):
        found[str(event["name"])] = float(event["value"])
    found.update(gpu.measures(timeline))
    waits = map(input_wait, timeline.training)
    shares = [wait.share for wait in waits if wait]
    if shares:
        found["input_wait_share"] = round(max(shares), 3)
    return {name: value for name, value in found.items() if math.isfinite(value)}


def script_seconds(timeline: Timeline) -> float | None:
    """The time from the end of TensorFlow's import to the end of the script."""
    imported = timeline.last("imported")
    end = timeline.last("end")
    if not imported or not end:
        return None
    seconds: float = end["t"] - imported["t"]
    return seconds


def step_seconds(timeline: Timeline) -> float | None:
    """The median step of the longest timed loop."""
    timed_loops = timeline.training
    if not timed_loops and timeline.main:
        timed_loops = [timeline.main]
    durations = max(map(loops.step_durations, timed_loops), key=len, default=[])
    if len(durations) < loops.LEAST_TIMED_STEPS:
        return None
    return median(durations)


def curves(timeline: Timeline) -> dict[str, Curve]:
    """The series to plot, each from the loop that has most of it."""
    steps_of_each = [stream.steps for stream in timeline.training]
    losses_of_each = [stream.losses for stream in timeline.loss_streams]
    steps = max(steps_of_each, key=len, default=[])
    losses = max(losses_of_each, key=len, default=[])
    found = {
        "loss": _thinned(losses),
        "step_seconds": _thinned([(step.number, step.seconds) for step in steps]),
        "memory": _thinned([(step.number, step.memory) for step in steps]),
    }
    return {name: curve for name, curve in found.items() if curve}


def _thinned(series: Sequence[tuple[int, float | None]]) -> Curve:
    """Evenly spaced points among the finite ones, and always the last."""
    points = []
    for step, value in series:
        if value is not None and math.isfinite(value):
            rounded = float(f"{value:.6g}")
            points.append((float(step), rounded))
    if not points:
        return ()
    *earlier, last = points
    stride = len(points) // CURVE_POINTS + 1
    return (*earlier[::stride], last)
