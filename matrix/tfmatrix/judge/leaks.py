"""Memory that grows without end, over a loop's steps or, where there is no loop, over time."""

import itertools
from collections.abc import Sequence

from tfmatrix.judge.findings import fault
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.timeline import Stream, Timeline
from tfmatrix.util import units

LEAST_LEAK = 50 * 2**20
LEAST_SAMPLES = 18
PARTS = 6
Samples = Sequence[tuple[float, int]]
"""Pairs of a step or a time, and resident bytes."""


def can_judge(timeline: Timeline) -> bool:
    return bool(_loops(timeline) or _by_the_clock(timeline))


def find(timeline: Timeline) -> Outcome | None:
    loops = _loops(timeline)
    for loop in loops:
        if growth := _growth(_by_step(loop)):
            grown, steps = growth
            noun = "step" if loop.trains else "call"
            rate = f"{grown / steps / 2**10:,.0f} kB a {noun}"
            text = f"Memory grew steadily, by {units.size(grown)} over {steps:,.0f} {noun}s ({rate})."
            return fault("leak", text, where=loop.where if loop.is_hooked else "")
    for samples in [] if loops else _by_the_clock(timeline):
        if growth := _growth(samples):
            grown, seconds = growth
            return fault("leak", f"Memory grew steadily, by {units.size(grown)} over {units.duration(seconds)}.")
    return None


def _loops(timeline: Timeline) -> list[Stream]:
    """The main loop, and each loop of calls that runs after training. Before it, a script gathers its data."""
    trained = max((loop.ended for loop in timeline.training), default=0)
    calls = [each for each in timeline.streams.values() if each.steps and not each.trains and each.began > trained]
    main = [timeline.main] if timeline.main and timeline.main.trains else []
    if timeline.main and timeline.main.source == "output":  # printed lines carry no measure of memory
        main = timeline.hooked_training
    return [loop for loop in main + calls if len(_by_step(loop)) >= LEAST_SAMPLES]


def _by_step(loop: Stream) -> Samples:
    """Without the first fifth, which is warm-up."""
    return [(step.number, step.memory) for step in loop.steps if step.memory and step.number > loop.count / 5]


def _by_the_clock(timeline: Timeline) -> list[Samples]:
    found: list[Samples] = []
    for samples in timeline.memory.values():
        first, last = samples[0][0], samples[-1][0]
        warm = [sample for sample in samples if sample[0] > first + (last - first) / 5]
        if len(warm) >= LEAST_SAMPLES:
            found.append(warm)
    return found


def _growth(samples: Samples) -> tuple[float, float] | None:
    """The bytes gained and the span, if the lowest level rises from each sixth of the span to the next.

    Samples are not evenly spaced, so the parts are cut by position and not by count. One part may fail to rise, as
    when Python's collector frees a little. Memory must still be rising within the last.
    """
    first, last = samples[0][0], samples[-1][0]
    width = (last - first) / PARTS
    parts: list[list[int]] = [[] for _ in range(PARTS)]
    for position, memory in samples:
        parts[min(PARTS - 1, int((position - first) / width))].append(memory)
    levels = [min(part) for part in parts if part]
    rises = [later - earlier for earlier, later in itertools.pairwise(levels)]
    least_rise = sum(rises) / len(rises) / 4
    pauses = sum(rise <= least_rise for rise in rises)
    reached = parts[-1][-1] if pauses else max(parts[-1])
    is_still_rising = reached - levels[-1] > least_rise
    is_steady = len(rises) >= 3 and pauses <= 1 and is_still_rising
    return (sum(rises), (PARTS - 1) * width) if is_steady and sum(rises) >= LEAST_LEAK else None
