"""Faults that raise no error, found in a timeline."""

import itertools
from collections.abc import Iterator
from statistics import median

from tfmatrix import units
from tfmatrix.judge import losses
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.timeline import Stream, Timeline

LEAST_WAIT = 0.005
LEAST_LEAK = 50 * 2**20


def fault(kind: str, message: str, step: int | None = None, where: str = "") -> Outcome:
    return Outcome("fail", kind, message, kind, where, step)


def wrong_results(timeline: Timeline) -> Iterator[Outcome]:
    """Most telling first. These always fail a cell."""
    streams = timeline.loss_streams
    for stream in streams:
        if found := losses.first_not_finite(stream.losses):
            at = f"at step {found[0]}" if stream.trains else f"in evaluation {found[0]}"
            yield fault("nan", f"The loss became {found[1]} {at}.", found[0] if stream.trains else None)
    for event in timeline.all("weights"):
        hidden = ", though the loss stayed finite" if streams else ""
        text = f"{event['count']} of the {event['size']} weights in {event['name']} were NaN or infinite"
        yield fault("nan", f"{text} by step {event['n']}{hidden}.", event["n"])
    for event in timeline.all("wrong"):
        yield fault("mismatch", _wrong_array(event))
    for stream in (each for each in streams if each.trains):
        if jump := losses.divergence(stream.losses, stream.may_rise or _is_interleaved(stream, timeline)):
            text = f"The loss left {jump.before:.3g} at step {jump.step}, stayed up, and ended near {jump.after:.3g}."
            yield fault("diverged", text, jump.step)
    for event in timeline.all("untrained"):
        yield fault("untrained", "fit returned without an error, and without training a step.", 0, event["where"])


def _wrong_array(event: dict[str, list[int]]) -> str:
    shape = tuple(event["shape"])
    if "expected_shape" in event:
        return f"{event['name']} has the shape {shape}, not {tuple(event['expected_shape'])}."
    return (
        f"{event['name']}, of shape {shape}, is wrong in {event['count']} of its elements. The worst, at "
        f"{tuple(event['index'])}, is {event['actual']:.6g} for {event['expected']:.6g}; "
        f"the bound is {event['bound']:.2g}."
    )


def _is_interleaved(stream: Stream, timeline: Timeline) -> bool:
    if stream.source in ("scenario", "output"):
        return False
    first, last = stream.steps[0].time, stream.steps[-1].time
    others = (
        other for other in timeline.training if other is not stream and other.source not in ("scenario", "output")
    )
    return any(sum(first < step.time < last for step in other.steps) > len(stream.steps) / 10 for other in others)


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
    if timeline.main and (growth := _leak(timeline.main)):
        grown, steps = growth
        rate = f"{grown / steps / 2**10:,.0f} kB a step"
        yield fault("leak", f"Memory grew steadily, by {units.size(grown)} over {steps:,} steps ({rate}).")


def _leak(stream: Stream) -> tuple[float, int] | None:
    """After a warm-up of a fifth of the steps, memory rises in each of five parts, and still does in the last."""
    samples = [(step.number, step.memory) for step in stream.steps if step.memory and step.number > stream.count / 5]
    if len(samples) < 18:
        return None
    parts = [samples[len(samples) * n // 6 : len(samples) * (n + 1) // 6] for n in range(6)]
    levels = [min(memory for _, memory in part) for part in parts]
    rises = [later - earlier for earlier, later in itertools.pairwise(levels)]
    steady = min(rises) > sum(rises) / len(rises) / 4
    return (sum(rises), parts[-1][0][0] - parts[0][0][0]) if steady and sum(rises) >= LEAST_LEAK else None


def step_seconds(timeline: Timeline) -> float | None:
    """The median step of the longest timed loop, without the first steps, which include tracing."""
    loops = timeline.training or ([timeline.main] if timeline.main else [])
    timed = max(([step.seconds for step in loop.steps[2:] if step.seconds] for loop in loops), key=len, default=[])
    return median(timed) if len(timed) >= 8 else None
