"""Memory that grows without end, over a loop's steps or, where there is no loop, over time."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfmatrix.judge.findings import Case, fault, line_of
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Stream, Timeline
from tfmatrix.util import units

LEAST_LEAK = 50 * 2**20
LEAST_SAMPLES = 18
PARTS = 6


class _Sample(NamedTuple):
    position: float
    """A step or a time."""
    resident: int


@dataclass(frozen=True)
class _Growth:
    gained: int
    span: float
    """The steps or the seconds over which those bytes were gained."""


def find(case: Case) -> Iterator[Outcome]:
    """One leak is all that is reported."""
    loops = _measured_loops(case.timeline)
    if loops:
        yield from _leak_by_step(loops)
    else:
        yield from _leak_by_the_clock(case.timeline)


def nothing_to_look_at(timeline: Timeline) -> str:
    if _measured_loops(timeline) or _samples_by_the_clock(timeline):
        return ""
    return "--fail-on leak had too little to measure. Let the script run 25 steps or calls, or a few seconds."


def _leak_by_step(loops: Sequence[Stream]) -> Iterator[Outcome]:
    for loop in loops:
        growth = _steady_growth(_samples_by_step(loop))
        if growth:
            yield fault(Kind.LEAK, _describe(growth, loop), where=line_of(loop))
            return


def _describe(growth: _Growth, loop: Stream) -> str:
    noun = "step" if loop.trains else "call"
    kilobytes_each = growth.gained / growth.span / 2**10
    rate = f"{kilobytes_each:,.0f} kB a {noun}"
    return f"Memory grew steadily, by {units.size(growth.gained)} over {growth.span:,.0f} {noun}s ({rate})."


def _leak_by_the_clock(timeline: Timeline) -> Iterator[Outcome]:
    for samples in _samples_by_the_clock(timeline):
        growth = _steady_growth(samples)
        if growth:
            text = f"Memory grew steadily, by {units.size(growth.gained)} over {units.duration(growth.span)}."
            yield fault(Kind.LEAK, text)
            return


def _measured_loops(timeline: Timeline) -> list[Stream]:
    loops = _main_training(timeline) + _calls_after_training(timeline)
    return [loop for loop in loops if len(_samples_by_step(loop)) >= LEAST_SAMPLES]


def _main_training(timeline: Timeline) -> list[Stream]:
    main = timeline.main
    if main is None:
        return []
    if main.source == "output":
        # Printed lines carry no measure of memory.
        return timeline.hooked_training
    if main.trains:
        return [main]
    return []


def _calls_after_training(timeline: Timeline) -> list[Stream]:
    """Loops of calls before training are left out, because that is when a script gathers its data."""
    ends = [loop.ended for loop in timeline.training]
    trained = max(ends, default=0)
    calls = [loop for loop in timeline.streams.values() if loop.steps and not loop.trains]
    return [loop for loop in calls if loop.began > trained]


def _samples_by_step(loop: Stream) -> list[_Sample]:
    """The first fifth is warm-up, and is left out."""
    warm_after = loop.count / 5
    return [_Sample(step.number, step.memory) for step in loop.steps if step.memory and step.number > warm_after]


def _samples_by_the_clock(timeline: Timeline) -> list[list[_Sample]]:
    """The samples of each process that has enough of them after its warm-up."""
    found = []
    for readings in timeline.memory.values():
        samples = [_Sample(time, resident) for time, resident in readings]
        warm_after = samples[0].position + _span(samples) / 5
        warm = [sample for sample in samples if sample.position > warm_after]
        if len(warm) >= LEAST_SAMPLES:
            found.append(warm)
    return found


def _span(samples: Sequence[_Sample]) -> float:
    return samples[-1].position - samples[0].position


def _steady_growth(samples: Sequence[_Sample]) -> _Growth | None:
    """The growth, if the lowest level rises from each sixth of the span to the next.

    One part may fail to rise, as when Python's collector frees a little. Memory must still be rising within the last.
    """
    width = _span(samples) / PARTS
    parts = _cut(samples, width)
    levels = [min(part) for part in parts if part]
    rises = [later - earlier for earlier, later in itertools.pairwise(levels)]
    gained = sum(rises)
    if len(rises) < 3 or gained < LEAST_LEAK:
        return None

    least_rise = gained / len(rises) / 4
    pauses = sum(rise <= least_rise for rise in rises)
    if pauses > 1:
        return None

    last_part = parts[-1]
    reached = max(last_part)
    if pauses:
        reached = last_part[-1]
    if reached - levels[-1] <= least_rise:
        return None
    return _Growth(gained, span=(PARTS - 1) * width)


def _cut(samples: Sequence[_Sample], width: float) -> list[list[int]]:
    """Samples are not evenly spaced, so the parts are cut by position and not by count."""
    start = samples[0].position
    parts: list[list[int]] = [[] for _ in range(PARTS)]
    for sample in samples:
        number = int((sample.position - start) / width)
        parts[min(PARTS - 1, number)].append(sample.resident)
    return parts
