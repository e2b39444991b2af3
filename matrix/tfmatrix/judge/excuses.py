"""A script is judged by how it ends. These are the signs that it dropped what went wrong, or meant it."""

from collections.abc import Sequence
from statistics import median

from tfmatrix.judge import losses, numbers
from tfmatrix.judge.findings import Trouble, has_moved
from tfmatrix.model.timeline import Stream, Timeline

HIGHEST_START_OF_A_SWEEP = 1e-4


def of_each(troubles: Sequence[Trouble], timeline: Timeline) -> list[str]:
    """For each trouble, why it is only a note, or nothing if it stands."""
    if not troubles:
        return []
    troubled = {id(each.loop) for each in troubles if not each.excuse}
    healthy = [loop for loop in timeline.hooked_training if id(loop) not in troubled and _ends_well(loop)]
    return [_excuse(trouble, healthy, timeline) for trouble in troubles]


def _excuse(trouble: Trouble, healthy: Sequence[Stream], timeline: Timeline) -> str:
    if trouble.excuse or not trouble.can_be_dropped:
        return trouble.excuse
    if trouble.loop and not trouble.loop.is_hooked:
        return _of_a_printed_loss(timeline)
    if trouble.outcome.kind == "diverged" and trouble.loop and "tunes_input" in trouble.loop.facts:
        return "This loop changes one variable and holds the model fixed, so it may raise the loss on purpose."
    if _follows_a_sweep(trouble, timeline):
        return "The learning rate was swept upwards, as a rate finder does."
    if _was_replaced(trouble, timeline):
        return "The script loaded other weights afterwards."
    if _has_a_healthy_twin(trouble, healthy, timeline):
        return "Another run of the same line went well, as in a search."
    if any(_recovers(loop, trouble) for loop in healthy):
        return "The script went on to train well."
    return ""


def _ends_well(loop: Stream) -> bool:
    return has_moved(loop) and not losses.final_bad_run(loop.losses) and not losses.divergence(loop.losses, True)


def _of_a_printed_loss(timeline: Timeline) -> str:
    """Printed losses run all of a search's trials together, so the loops that the probe saw decide."""
    hooked = Timeline({name: each for name, each in timeline.streams.items() if each.is_hooked}, timeline.events)
    troubles = [each for each in numbers.troubles(hooked) if not each.excuse]
    found = of_each(troubles, hooked)
    return found[-1] if found and all(found) else ""


def _follows_a_sweep(trouble: Trouble, timeline: Timeline) -> bool:
    if trouble.outcome.kind == "untrained":
        return False
    if trouble.result == "validation":
        own = [loop for loop in timeline.hooked_training if loop.model == trouble.model]
        return bool(own) and _is_a_sweep(own[-1])
    return trouble.loop is not None and _is_a_sweep(trouble.loop)


def _is_a_sweep(loop: Stream) -> bool:
    """The rate starts tiny and multiplies. A warm-up only adds to it, and so at most doubles it in a second half."""
    looks = [look for look in loop.looks if look.rate and look.n]
    if not looks:
        return False
    peak = max(looks, key=lambda look: look.rate or 0)
    halfway = numbers.halfway_look(looks, peak)
    first_rate, peak_rate = looks[0].rate or 0, peak.rate or 0
    starts_tiny = first_rate <= 2 * HIGHEST_START_OF_A_SWEEP and peak_rate >= 1000 * first_rate
    return starts_tiny and halfway is not None and peak_rate >= 10 * (halfway.rate or 0)


def _was_replaced(trouble: Trouble, timeline: Timeline) -> bool:
    """Loading mends neither training that did not happen nor data that gives NaN."""
    loads = [event for event in timeline.all("loaded") if event.get("model") == trouble.model]
    if trouble.outcome.kind == "untrained" or not loads or loads[-1]["t"] < trouble.time:
        return False
    if trouble.result:
        own = [event for event in timeline.all("result") if event["model"] == trouble.model]
        return any(event["finite"] and event["what"] == trouble.result for event in own)
    return not (trouble.loop and trouble.loop.looks and trouble.loop.looks[-1].bad)


def _has_a_healthy_twin(trouble: Trouble, healthy: Sequence[Stream], timeline: Timeline) -> bool:
    where = trouble.outcome.where
    if trouble.result:
        last_of_each = {event["model"]: event for event in timeline.all("result") if event["where"] == where}
        return any(event["finite"] for model, event in last_of_each.items() if model != trouble.model)
    own = trouble.loop
    twins = (loop for loop in healthy if where and loop.where == where)
    if own is None:
        return any(twins)
    return any(loop.ended < own.began and not (own.model and loop.model == own.model) for loop in twins)


def _recovers(later: Stream, trouble: Trouble) -> bool:
    """A loop that goes on with diverged weights must bring the loss down again."""
    if later.began < trouble.time:
        return False
    earlier = trouble.loop
    if trouble.outcome.kind != "diverged" or not (earlier and earlier.model and earlier.model == later.model):
        return True
    if not (earlier.losses and later.losses):
        return False
    return losses.JUMP * _final_level(later) < _final_level(earlier)


def _final_level(loop: Stream) -> float:
    return median(loss for _, loss in loop.losses[-10:])
