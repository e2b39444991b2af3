"""Training steps that spend most of their time waiting for input."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from tfmatrix.judge import loops
from tfmatrix.judge.findings import Case, fault
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Stream, Timeline
from tfmatrix.util import units

LEAST_WAIT = 0.005


@dataclass(frozen=True, order=True)
class InputWait:
    """How long one step waits for input."""

    share: float
    seconds: float


def find(case: Case) -> Iterator[Outcome]:
    for loop in case.timeline.training:
        wait = input_wait(loop)
        if wait and wait.share > 0.5 and wait.seconds >= LEAST_WAIT:
            yield fault(Kind.STARVED, _describe(wait, case.on_gpu))
            return


def nothing_to_look_at(timeline: Timeline) -> str:
    for loop in timeline.training:
        if input_wait(loop) or _is_too_quick_to_starve(loop):
            return ""
    return "--fail-on starved could not time the wait for input. It needs a watched training loop of 20 steps."


def input_wait(loop: Stream) -> InputWait | None:
    """The greater of the two measures, or None if neither could be taken."""
    measured = [_traced_wait(loop), _timed_wait(loop)]
    return max(filter(None, measured), default=None)


def _traced_wait(loop: Stream) -> InputWait | None:
    sample = loop.sampled
    if sample is None:
        return None
    share = min(1.0, sample.waited / sample.seconds)
    return InputWait(share, sample.waited / sample.steps)


def _timed_wait(loop: Stream) -> InputWait | None:
    """It takes medians, so that a checkpoint or an evaluation between two steps is no wait."""
    waits = []
    durations = []
    for step in loops.steps_after_tracing(loop):
        if step.waited is not None and step.seconds:
            waits.append(step.waited)
            durations.append(step.seconds)
    if len(waits) < loops.LEAST_TIMED_STEPS:
        return None
    seconds = median(waits)
    share = min(1.0, seconds / median(durations))
    return InputWait(share, seconds)


def _is_too_quick_to_starve(loop: Stream) -> bool:
    """Steps that are quicker than the least wait have shown that they hide none."""
    durations = loops.step_durations(loop)
    return len(durations) >= loops.LEAST_TIMED_STEPS and median(durations) < 2 * LEAST_WAIT


def _describe(wait: InputWait, on_gpu: bool) -> str:
    text = f"Steps spend {wait.share:.0%} of their time waiting for input ({units.duration(wait.seconds)} each)."
    if on_gpu:
        text += " Full GPU memory is TensorFlow's default reservation, not work."
    return text
