"""Training that was set up and did not happen."""

from collections.abc import Iterator
from typing import Any

from tfmatrix.judge import learning
from tfmatrix.judge.findings import Trouble, fault, has_moved, in_loop, own_looks
from tfmatrix.model.timeline import Stream, Timeline
from tfmatrix.util import units

LEAST_STILL_STEPS = 5
LEAST_STILL_STEPS_IF_CUT_SHORT = 50
"""Gradient accumulation and mixed precision both begin with steps that change nothing."""
LEAST_LOST_EPOCHS = 0.1
LEAST_EMPTY_PASSES = 1 / 3
MOST_OF_IT_RAN = "Most of the training did run."


def troubles(timeline: Timeline, has_finished: bool) -> Iterator[Trouble]:
    """`has_finished` says that the script ran to its end, so that what it has not done, it never will."""
    for event in timeline.all("fit"):
        if not _resumes_a_finished_run(event, timeline):
            yield from _short_fit(event)
    yield from _empty_passes(timeline)
    for loop in timeline.hooked_training:
        yield from _still_weights(loop, timeline, has_finished)
        yield from _constant_output(loop)
    if has_finished:
        yield from _spent_generators(timeline)
        yield from _no_step(timeline)


def _lost_input(text: str, step: int, where: str, excuse: str = "") -> Trouble:
    return Trouble(fault("untrained", text, step, where), excuse=excuse, can_be_dropped=False)


def _resumes_a_finished_run(fit: dict[str, Any], timeline: Timeline) -> bool:
    loop = timeline.streams.get(fit.get("id", ""))
    return not fit["epochs"] and loop is not None and any(each.model == loop.model for each in timeline.training)


def _short_fit(fit: dict[str, Any]) -> Iterator[Trouble]:
    where, batches = fit["where"], fit["batches"]
    if not fit["epochs"]:
        text = f"fit ran no epoch. Its epochs={fit['epochs_asked']} is the epoch to end at, counting initial_epoch."
        yield Trouble(fault("untrained", text, 0, where), fit["t"])
        return
    if not batches:
        yield _lost_input("fit returned without an error, and without training a step.", 0, where)
        return
    never_begun = 0 if fit["was_stopped"] else max(0, fit["epochs_asked"] - fit["last_epoch"])
    planned = fit["epochs"] + never_begun
    lost = fit["empty_epochs"] + never_begun
    wanted = planned * fit["steps_asked"]
    advice = "Its input ran out: repeat the dataset, or lower steps_per_epoch."
    if lost:
        text = f"fit trained in only {planned - lost} of its {planned} epochs. {advice}"
        yield _lost_input(text, batches, where, MOST_OF_IT_RAN if lost < LEAST_LOST_EPOCHS * planned else "")
    elif batches <= wanted / 2 and not fit["was_stopped"]:
        yield _lost_input(f"fit trained {batches:,} of the {wanted:,} steps asked for. {advice}", batches, where)


def _empty_passes(timeline: Timeline) -> Iterator[Trouble]:
    """A line that fed training in some passes, and in others gave nothing."""
    by_line: dict[str, list[dict[str, Any]]] = {}
    for event in timeline.all("pass"):
        by_line.setdefault(event["where"], []).append(event)
    for where, passes in by_line.items():
        steps = sum(each["steps"] for each in passes)
        empty = sum(not each["batches"] for each in passes)
        if steps and empty:
            text = (
                f"{empty} of the {len(passes)} passes over the input at {where} had no batch. "
                "An iterator that has ended must be made or initialised again for each epoch."
            )
            yield _lost_input(text, steps, where, MOST_OF_IT_RAN if empty < LEAST_EMPTY_PASSES * len(passes) else "")


def _spent_generators(timeline: Timeline) -> Iterator[Trouble]:
    for event in timeline.all("spent"):
        text = (
            f"Only the first of {event['epochs']} epochs had batches. "
            f"The generator that {event['where']} reads can be read once, so make it again for each epoch."
        )
        yield _lost_input(text, timeline.main.count if timeline.main else 0, event["where"])


def _still_weights(loop: Stream, timeline: Timeline, has_finished: bool) -> Iterator[Trouble]:
    looks = own_looks(loop, timeline)
    if len(looks) < 2 or any(look.changed != 0 or look.bad for look in looks[1:]):
        return
    if not looks[-1].variables and "frozen" not in loop.facts:
        return
    least = LEAST_STILL_STEPS if has_finished else LEAST_STILL_STEPS_IF_CUT_SHORT
    if looks[-1].n - looks[0].n < least and "frozen" not in loop.facts:
        return
    if "applied" not in loop.facts and not _was_meant_to_train(loop, timeline):
        return
    text = f"No weight changed in {units.plural(looks[-1].n, 'step')}. {learning.likely_reason(loop)}"
    excuse = "It only refreshed a trained model's statistics." if _refreshes_statistics(loop, timeline) else ""
    yield in_loop("untrained", text.strip(), looks[-1].n, loop, excuse)


def _refreshes_statistics(loop: Stream, timeline: Timeline) -> bool:
    earlier = (each for each in timeline.hooked_training if each.model == loop.model and each.ended < loop.began)
    has_no_rate = all(look.rate == 0 for look in loop.looks if look.n)
    return has_no_rate and any(look.others_changed for look in loop.looks) and any(map(has_moved, earlier))


def _constant_output(loop: Stream) -> Iterator[Trouble]:
    """Keras differentiates the logits, so weights drift even where the output and the loss cannot change."""
    distinct_losses = {round(loss, 6) for _, loss in loop.losses}
    if "softmax_over_one" in loop.facts and len(loop.losses) >= LEAST_STILL_STEPS and len(distinct_losses) == 1:
        text = f"The loss was {distinct_losses.pop():.3g} at each of {loop.count:,} steps."
        yield in_loop("untrained", f"{text} {learning.likely_reason(loop)}", loop.count, loop)


def _was_meant_to_train(loop: Stream, timeline: Timeline) -> bool:
    """Gradients are also taken to be studied or timed."""
    if timeline.all("loaded") or any(map(has_moved, timeline.hooked_training)):
        return False
    return bool(timeline.all("optimizer")) or "zero_gradients" in loop.facts


def _no_step(timeline: Timeline) -> Iterator[Trouble]:
    optimizer = timeline.last("optimizer")
    if optimizer is None or any(loop.source != "output" for loop in timeline.training):
        return
    unreached = None if timeline.all("applied") else timeline.last("unreached")
    empty = next((event for event in timeline.all("pass") if not event["batches"]), None)
    if not (unreached or timeline.all("untouched")):
        return
    if not empty and _only_uses_the_model(unreached, timeline):
        return
    parts = ["An optimizer was set up, and the script ended without a training step."]
    if empty:
        parts.append(f"The input at {empty['where']} gave no batch.")
    elif unreached:
        parts.append(f"The training call at {unreached['where']} was never reached, or never succeeded.")
    else:
        parts.append("Its training operation was never run.")
    yield _lost_input(" ".join(parts), 0, (empty or unreached or optimizer)["where"])


def _only_uses_the_model(unreached: dict[str, Any] | None, timeline: Timeline) -> bool:
    """A model's code often builds its optimizer whether or not this run is to train."""
    if timeline.all("loaded"):
        return True
    results = {event["what"] for event in timeline.all("result")}
    if unreached:
        return bool(results and unreached.get("has_own_step"))
    return results == {"prediction"}
