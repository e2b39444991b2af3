"""A pass is a claim: each check that was asked for must have had something to look at, and the pass says what."""

from collections.abc import Iterator, Sequence

from tfmatrix.judge import loops, rules
from tfmatrix.judge.findings import error
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Stream, Timeline
from tfmatrix.util import units


def not_checked(message: str) -> Outcome:
    return error(Kind.NOT_CHECKED, message)


def with_nothing_to_look_at(seen: Observation, options: Options) -> Iterator[str]:
    """Yield a sentence for each option that this run gave nothing to work on."""
    timeline = seen.timeline
    has_printed_losses = any(stream.source == "output" for stream in timeline.streams.values())
    if options.loss and not has_printed_losses:
        yield f"--loss '{options.loss}' matched no number in the output. Compare it with a line of output.log."
    if seen.ending != "stopped" and not _has_steps_to_count(timeline):
        if options.steps:
            yield "--steps saw no training step to count. Use --for, or --loss to count lines of output."
        if options.for_seconds:
            yield "--for saw no training step, and the script ended by itself. Drop --for, or give --loss."
    yield from kinds_with_nothing_to_look_at(timeline, options)


def kinds_with_nothing_to_look_at(timeline: Timeline, options: Options) -> Iterator[str]:
    asked = [kind for kind in rules.NOTES if kind in options.fail_on]
    leak_first = sorted(asked, key=lambda kind: kind is not Kind.LEAK)
    for kind in leak_first:
        complaint = rules.note_rule_of(kind).nothing_to_look_at(timeline)
        if complaint:
            yield complaint


def _has_steps_to_count(timeline: Timeline) -> bool:
    if timeline.training:
        return True
    # Where there is an optimizer, only training steps stop a run.
    if timeline.last("optimizer"):
        return False
    return timeline.main is not None


def basis(timeline: Timeline) -> str:
    """What a pass rests on."""
    training = timeline.hooked_training
    if not training:
        training = timeline.training
    if training:
        return f"Saw {_count_steps(training)} and {_count_losses(timeline)}."
    calls = sum(stream.count for stream in timeline.streams.values())
    if calls:
        return f"Saw no training step, and {units.plural(calls, 'other call')} to TensorFlow."
    return "Saw no training step and no loss."


def _count_steps(training: Sequence[Stream]) -> str:
    count = sum(loop.count for loop in training)
    steps = units.plural(count, "training step")
    if len(training) > 1:
        return f"{steps} in {len(training)} loops"
    return steps


def _count_losses(timeline: Timeline) -> str:
    count = sum(len(loop.losses) for loop in loops.with_losses(timeline))
    if count == 0:
        return "no loss"
    if count == 1:
        return "1 loss"
    return f"{count:,} losses"
