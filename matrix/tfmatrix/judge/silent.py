"""Faults that raise no error, found in a timeline."""

from collections.abc import Iterator
from statistics import median

from tfmatrix.judge import excuses, leaks, learning, numbers, untrained
from tfmatrix.judge.findings import Finding, fault
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.timeline import Stream, Timeline
from tfmatrix.util import units

LEAST_WAIT = 0.005


def wrong_results(timeline: Timeline, has_finished: bool) -> Iterator[Finding]:
    """Most telling first. Each fails a cell, unless the script dropped it or `--allow` names its kind."""
    troubles = list(numbers.troubles(timeline))
    troubles += untrained.troubles(timeline, has_finished)
    excused = zip(troubles, excuses.of_each(troubles, timeline), strict=True)
    judged = [Finding(trouble.outcome, excuse) for trouble, excuse in excused]
    yield from (finding for finding in judged if finding.outcome.kind == "nan")
    for event in timeline.all("wrong"):
        yield Finding(fault("mismatch", _wrong_array(event)))
    yield from (finding for finding in judged if finding.outcome.kind != "nan")


def _wrong_array(event: dict[str, list[int]]) -> str:
    shape = tuple(event["shape"])
    if "expected_shape" in event:
        return f"{event['name']} has the shape {shape}, not {tuple(event['expected_shape'])}."
    return (
        f"{event['name']}, of shape {shape}, is wrong in {event['count']} of its elements. The worst, at "
        f"{tuple(event['index'])}, is {event['actual']:.6g} for {event['expected']:.6g}; "
        f"the bound is {event['bound']:.2g}."
    )


def waiting(stream: Stream) -> tuple[float, float] | None:
    """The share of a step that goes into waiting for input, and that wait in seconds."""
    found = []
    if stream.sampled:
        waited, seconds, steps = stream.sampled
        found.append((min(1.0, waited / seconds), waited / steps))
    pairs = [(step.waited, step.seconds) for step in stream.steps[2:] if step.waited is not None and step.seconds]
    if len(pairs) >= 8:  # medians, so that a checkpoint or an evaluation between two steps is no wait
        wait = median(waited for waited, _ in pairs)
        found.append((min(1.0, wait / median(seconds for _, seconds in pairs)), wait))
    return max(found, default=None)


def inefficiencies(timeline: Timeline, on_gpu: bool) -> Iterator[Outcome]:
    """These fail a cell only when the scenario or `--fail-on` says so."""
    for stream in timeline.training:
        share, wait = waiting(stream) or (0, 0)
        if share > 0.5 and wait >= LEAST_WAIT:
            text = f"Steps spend {share:.0%} of their time waiting for input ({units.duration(wait)} each)."
            reserved = " Full GPU memory is TensorFlow's default reservation, not work." if on_gpu else ""
            yield fault("starved", text + reserved)
            break
    if leak := leaks.find(timeline):
        yield leak
    yield from learning.flat_losses(timeline)


def step_seconds(timeline: Timeline) -> float | None:
    """The median step of the longest timed loop, without the first steps, which include tracing."""
    loops = timeline.training or ([timeline.main] if timeline.main else [])
    timed = max(([step.seconds for step in loop.steps[2:] if step.seconds] for loop in loops), key=len, default=[])
    return median(timed) if len(timed) >= 8 else None
