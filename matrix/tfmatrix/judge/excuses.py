"""A script is judged by how it ends. These are the signs that it dropped what went wrong, or meant it."""

from collections.abc import Sequence
from statistics import median

from tfmatrix.judge import loops, losses
from tfmatrix.judge.findings import Trouble
from tfmatrix.judge.rules import diverged, nan
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Look, Stream, Timeline

HIGHEST_START_OF_A_SWEEP = 1e-4


def of_each(troubles: Sequence[Trouble], timeline: Timeline) -> list[str]:
    """For each trouble, why it is only a note, or nothing if it stands."""
    if not any(trouble.can_be_dropped for trouble in troubles):
        return [trouble.excuse for trouble in troubles]
    healthy = _healthy_loops(troubles, timeline)
    return [_excuse(trouble, healthy, timeline) for trouble in troubles]


def _healthy_loops(troubles: Sequence[Trouble], timeline: Timeline) -> list[Stream]:
    troubled = {id(trouble.loop) for trouble in troubles if not trouble.excuse}
    untroubled = [loop for loop in timeline.hooked_training if id(loop) not in troubled]
    return [loop for loop in untroubled if _ends_well(loop)]


def _ends_well(loop: Stream) -> bool:
    if not loops.has_moved(loop):
        return False
    if losses.final_bad_run(loop.losses):
        return False
    return not losses.divergence(loop.losses, may_rise=True)


def _excuse(trouble: Trouble, healthy: Sequence[Stream], timeline: Timeline) -> str:
    if trouble.excuse or not trouble.can_be_dropped:
        return trouble.excuse
    if trouble.loop and not trouble.loop.is_hooked:
        return _of_a_printed_loss(timeline)
    if _raises_the_loss_on_purpose(trouble):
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


def _of_a_printed_loss(timeline: Timeline) -> str:
    """Printed losses run all of a search's trials together, so the loops that the probe saw decide."""
    streams = {name: stream for name, stream in timeline.streams.items() if stream.is_hooked}
    hooked = Timeline(streams, timeline.events)
    troubles = [*nan.troubles(hooked), *diverged.troubles(hooked)]
    unexcused = [trouble for trouble in troubles if not trouble.excuse]
    excuses = of_each(unexcused, hooked)
    if excuses and all(excuses):
        return excuses[-1]
    return ""


def _raises_the_loss_on_purpose(trouble: Trouble) -> bool:
    if trouble.outcome.kind != Kind.DIVERGED or trouble.loop is None:
        return False
    return "tunes_input" in trouble.loop.facts


def _follows_a_sweep(trouble: Trouble, timeline: Timeline) -> bool:
    if trouble.outcome.kind == Kind.UNTRAINED:
        return False
    if trouble.result == "validation":
        own_loops = [loop for loop in timeline.hooked_training if loop.model == trouble.model]
        return bool(own_loops) and _is_a_sweep(own_loops[-1])
    return trouble.loop is not None and _is_a_sweep(trouble.loop)


def _is_a_sweep(loop: Stream) -> bool:
    """The rate starts tiny and multiplies. A warm-up only adds to it, and so at most doubles it in a second half."""
    looks = [look for look in loop.looks if look.rate and look.n]
    if not looks:
        return False
    first = looks[0]
    peak = max(looks, key=_rate)
    halfway = loops.halfway_look(looks, peak)
    if halfway is None:
        return False
    starts_tiny = _rate(first) <= 2 * HIGHEST_START_OF_A_SWEEP
    goes_far = _rate(peak) >= 1000 * _rate(first)
    multiplies = _rate(peak) >= 10 * _rate(halfway)
    return starts_tiny and goes_far and multiplies


def _rate(look: Look) -> float:
    if look.rate is None:
        return 0
    return look.rate


def _was_replaced(trouble: Trouble, timeline: Timeline) -> bool:
    """Loading mends neither training that did not happen nor data that gives NaN."""
    if trouble.outcome.kind == Kind.UNTRAINED:
        return False
    loads = [load for load in timeline.all("loaded") if load.get("model") == trouble.model]
    if not loads or loads[-1]["t"] < trouble.time:
        return False
    if trouble.result:
        own_results = [result for result in timeline.all("result") if result["model"] == trouble.model]
        return any(result["finite"] and result["what"] == trouble.result for result in own_results)
    if trouble.loop and trouble.loop.looks:
        return not trouble.loop.looks[-1].bad
    return True


def _has_a_healthy_twin(trouble: Trouble, healthy: Sequence[Stream], timeline: Timeline) -> bool:
    if trouble.result:
        return _another_model_gave_a_finite_result(trouble, timeline)
    where = trouble.outcome.where
    if not where:
        return False
    twins = [loop for loop in healthy if loop.where == where]
    own = trouble.loop
    if own is None:
        return bool(twins)
    return any(twin.ended < own.began and not loops.share_a_model(own, twin) for twin in twins)


def _another_model_gave_a_finite_result(trouble: Trouble, timeline: Timeline) -> bool:
    last_of_each_model = {}
    for result in timeline.all("result"):
        if result["where"] == trouble.outcome.where and result["model"] != trouble.model:
            last_of_each_model[result["model"]] = result
    return any(result["finite"] for result in last_of_each_model.values())


def _recovers(later: Stream, trouble: Trouble) -> bool:
    """A loop that goes on with diverged weights must bring the loss down again."""
    if later.began < trouble.time:
        return False
    if trouble.outcome.kind != Kind.DIVERGED:
        return True
    earlier = trouble.loop
    if earlier is None or not loops.share_a_model(earlier, later):
        return True
    if not (earlier.losses and later.losses):
        return False
    return losses.JUMP * _final_level(later) < _final_level(earlier)


def _final_level(loop: Stream) -> float:
    return median(loss for _, loss in loop.losses[-10:])
