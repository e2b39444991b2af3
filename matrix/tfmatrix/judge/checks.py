"""A pass is a claim: each check that was asked for must have had something to look at, and the pass says what."""

from collections.abc import Iterator
from statistics import median

from tfmatrix.judge import leaks, learning, silent
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Timeline
from tfmatrix.util import units


def not_checked(message: str) -> Outcome:
    return Outcome("error", "not-checked", message, "not-checked")


def with_nothing_to_look_at(seen: Observation, options: Options) -> Iterator[str]:
    timeline = seen.timeline
    if options.loss and not any(stream.source == "output" for stream in timeline.streams.values()):
        yield f"--loss '{options.loss}' matched no number in the output. Compare it with a line of output.log."
    if seen.ending != "stopped" and not _has_steps_to_count(timeline):
        if options.steps:
            yield "--steps saw no training step to count. Use --for, or --loss to count lines of output."
        if options.for_seconds:
            yield "--for saw no training step, and the script ended by itself. Drop --for, or give --loss."
    yield from kinds_with_nothing_to_look_at(timeline, options)


def kinds_with_nothing_to_look_at(timeline: Timeline, options: Options) -> Iterator[str]:
    if "leak" in options.fail_on and not leaks.can_judge(timeline):
        yield "--fail-on leak had too little to measure. Let the script run 25 steps or calls, or a few seconds."
    if "starved" in options.fail_on and not _can_see_waiting(timeline):
        yield "--fail-on starved could not time the wait for input. It needs a watched training loop of 20 steps."
    if "flat" in options.fail_on and not learning.judged_loops(timeline):
        yield f"--fail-on flat needs a loop with {learning.LEAST_LOSSES} losses. Train for longer, or give --loss."


def _has_steps_to_count(timeline: Timeline) -> bool:
    """Where there is an optimizer, only training steps stop a run."""
    return bool(timeline.training) or (timeline.main is not None and not timeline.last("optimizer"))


def _can_see_waiting(timeline: Timeline) -> bool:
    """Steps that are quicker than the least wait have shown that they hide none."""
    for loop in timeline.training:
        seconds = [step.seconds for step in loop.steps[2:] if step.seconds]
        if silent.waiting(loop) or (len(seconds) >= 8 and median(seconds) < 2 * silent.LEAST_WAIT):
            return True
    return False


def basis(timeline: Timeline) -> str:
    """What a pass rests on."""
    loops = timeline.hooked_training or timeline.training
    if loops:
        steps = units.plural(sum(loop.count for loop in loops), "training step")
        where = f" in {len(loops)} loops" if len(loops) > 1 else ""
        losses = sum(len(loop.losses) for loop in timeline.loss_streams if loop.trains)
        counted = "1 loss" if losses == 1 else f"{losses:,} losses" if losses else "no loss"
        return f"Saw {steps}{where} and {counted}."
    if calls := sum(stream.count for stream in timeline.streams.values()):
        return f"Saw no training step, and {units.plural(calls, 'other call')} to TensorFlow."
    return "Saw no training step and no loss."
