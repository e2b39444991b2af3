"""Training that was set up and did not happen."""

from collections import defaultdict
from collections.abc import Iterator

from tfmatrix.judge import loops
from tfmatrix.judge.findings import Case, Trouble, fault, in_loop
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Look, ProbeEvent, Stream, Timeline
from tfmatrix.util import units

LEAST_STILL_STEPS = 5
LEAST_STILL_STEPS_IF_CUT_SHORT = 50
"""Gradient accumulation and mixed precision both begin with steps that change nothing."""
LEAST_LOST_EPOCHS = 0.1
LEAST_EMPTY_PASSES = 1 / 3
INPUT_RAN_OUT = "Its input ran out: repeat the dataset, or lower steps_per_epoch."


def find(case: Case) -> Iterator[Trouble]:
    timeline = case.timeline
    for fit in timeline.all("fit"):
        if fit["epochs"]:
            yield from _short_fit(fit)
        elif not _resumes_a_finished_run(fit, timeline):
            yield _fit_without_an_epoch(fit)
    yield from _empty_passes(timeline)
    for loop in timeline.hooked_training:
        yield from _still_weights(loop, timeline, case.has_finished)
        yield from _constant_output(loop)
    if case.has_finished:
        yield from _spent_generators(timeline)
        yield from _no_step(timeline)


def _lost_input(text: str, step: int, where: str, is_slight: bool = False) -> Trouble:
    excuse = ""
    if is_slight:
        excuse = "Most of the training did run."
    outcome = fault(Kind.UNTRAINED, text, step, where)
    return Trouble(outcome, excuse=excuse, can_be_dropped=False)


def _resumes_a_finished_run(fit: ProbeEvent, timeline: Timeline) -> bool:
    loop = timeline.streams.get(fit.get("id", ""))
    if loop is None:
        return False
    return any(trained.model == loop.model for trained in timeline.training)


def _fit_without_an_epoch(fit: ProbeEvent) -> Trouble:
    text = f"fit ran no epoch. Its epochs={fit['epochs_asked']} is the epoch to end at, counting initial_epoch."
    outcome = fault(Kind.UNTRAINED, text, 0, fit["where"])
    return Trouble(outcome, time=fit["t"])


def _short_fit(fit: ProbeEvent) -> Iterator[Trouble]:
    where = fit["where"]
    batches = fit["batches"]
    if not batches:
        yield _lost_input("fit returned without an error, and without training a step.", 0, where)
        return

    never_begun = 0
    if not fit["was_stopped"]:
        never_begun = max(0, fit["epochs_asked"] - fit["last_epoch"])
    planned_epochs = fit["epochs"] + never_begun
    lost_epochs = fit["empty_epochs"] + never_begun
    planned_steps = planned_epochs * fit["steps_asked"]
    if lost_epochs:
        text = f"fit trained in only {planned_epochs - lost_epochs} of its {planned_epochs} epochs. {INPUT_RAN_OUT}"
        is_slight = lost_epochs < LEAST_LOST_EPOCHS * planned_epochs
        yield _lost_input(text, batches, where, is_slight)
    elif batches <= planned_steps / 2 and not fit["was_stopped"]:
        text = f"fit trained {batches:,} of the {planned_steps:,} steps asked for. {INPUT_RAN_OUT}"
        yield _lost_input(text, batches, where)


def _empty_passes(timeline: Timeline) -> Iterator[Trouble]:
    """Find each line that fed training in some passes, and in others gave nothing."""
    by_line: dict[str, list[ProbeEvent]] = defaultdict(list)
    for input_pass in timeline.all("pass"):
        by_line[input_pass["where"]].append(input_pass)
    for where, passes in by_line.items():
        steps = sum(input_pass["steps"] for input_pass in passes)
        empty = sum(not input_pass["batches"] for input_pass in passes)
        if steps and empty:
            text = (
                f"{empty} of the {len(passes)} passes over the input at {where} had no batch. "
                "An iterator that has ended must be made or initialised again for each epoch."
            )
            is_slight = empty < LEAST_EMPTY_PASSES * len(passes)
            yield _lost_input(text, steps, where, is_slight)


def _spent_generators(timeline: Timeline) -> Iterator[Trouble]:
    steps = 0
    if timeline.main:
        steps = timeline.main.count
    for spent in timeline.all("spent"):
        text = (
            f"Only the first of {spent['epochs']} epochs had batches. "
            f"The generator that {spent['where']} reads can be read once, so make it again for each epoch."
        )
        yield _lost_input(text, steps, spent["where"])


def _still_weights(loop: Stream, timeline: Timeline, has_finished: bool) -> Iterator[Trouble]:
    looks = loops.own_looks(loop, timeline)
    if not _never_changed(looks):
        return
    if "frozen" not in loop.facts and not _had_time_to_change(looks, has_finished):
        return
    if "applied" not in loop.facts and not _was_meant_to_train(loop, timeline):
        return
    steps = looks[-1].n
    text = f"No weight changed in {units.plural(steps, 'step')}. {loops.why_it_learns_nothing(loop)}"
    excuse = ""
    if _refreshes_statistics(loop, timeline):
        excuse = "It only refreshed a trained model's statistics."
    yield in_loop(Kind.UNTRAINED, text.strip(), steps, loop, excuse)


def _never_changed(looks: list[Look]) -> bool:
    if len(looks) < 2:
        return False
    return all(look.changed == 0 and not look.bad for look in looks[1:])


def _had_time_to_change(looks: list[Look], has_finished: bool) -> bool:
    """Whether there were variables to watch, and they were watched for long enough."""
    if not looks[-1].variables:
        return False
    watched_steps = looks[-1].n - looks[0].n
    if has_finished:
        return watched_steps >= LEAST_STILL_STEPS
    return watched_steps >= LEAST_STILL_STEPS_IF_CUT_SHORT


def _was_meant_to_train(loop: Stream, timeline: Timeline) -> bool:
    """Gradients are also taken to be studied or timed."""
    if timeline.all("loaded"):
        return False
    if any(loops.has_moved(other) for other in timeline.hooked_training):
        return False
    return bool(timeline.all("optimizer")) or "zero_gradients" in loop.facts


def _refreshes_statistics(loop: Stream, timeline: Timeline) -> bool:
    has_no_rate = all(look.rate == 0 for look in loop.looks if look.n)
    moves_statistics = any(look.others_changed for look in loop.looks)
    if not (has_no_rate and moves_statistics):
        return False
    same_model = [other for other in timeline.hooked_training if other.model == loop.model]
    return any(other.ended < loop.began and loops.has_moved(other) for other in same_model)


def _constant_output(loop: Stream) -> Iterator[Trouble]:
    """Keras differentiates the logits, so weights drift even where the output and the loss cannot change."""
    if "softmax_over_one" not in loop.facts or len(loop.losses) < LEAST_STILL_STEPS:
        return
    distinct_losses = {round(loss, 6) for _, loss in loop.losses}
    if len(distinct_losses) == 1:
        text = f"The loss was {distinct_losses.pop():.3g} at each of {loop.count:,} steps."
        yield in_loop(Kind.UNTRAINED, f"{text} {loops.why_it_learns_nothing(loop)}", loop.count, loop)


def _no_step(timeline: Timeline) -> Iterator[Trouble]:
    optimizer = timeline.last("optimizer")
    has_trained = any(loop.source != "output" for loop in timeline.training)
    if optimizer is None or has_trained:
        return
    unreached = _unreached_training_call(timeline)
    if not unreached and not timeline.all("untouched"):
        return

    empty_passes = [input_pass for input_pass in timeline.all("pass") if not input_pass["batches"]]
    if empty_passes:
        where = empty_passes[0]["where"]
        reason = f"The input at {where} gave no batch."
    elif _only_uses_the_model(unreached, timeline):
        return
    elif unreached:
        where = unreached["where"]
        reason = f"The training call at {where} was never reached, or never succeeded."
    else:
        where = optimizer["where"]
        reason = "Its training operation was never run."
    yield _lost_input(f"An optimizer was set up, and the script ended without a training step. {reason}", 0, where)


def _unreached_training_call(timeline: Timeline) -> ProbeEvent | None:
    if timeline.all("applied"):
        return None
    return timeline.last("unreached")


def _only_uses_the_model(unreached: ProbeEvent | None, timeline: Timeline) -> bool:
    """A model's code often builds its optimizer whether or not this run is to train."""
    if timeline.all("loaded"):
        return True
    results = {result["what"] for result in timeline.all("result")}
    if unreached:
        return bool(results and unreached.get("has_own_step"))
    return results == {"prediction"}
