"""Numbers that went wrong: losses, weights and results that are not finite, and training that diverged."""

from collections.abc import Iterator
from typing import Any

from tfmatrix.judge import losses
from tfmatrix.judge.findings import Trouble, fault, in_loop, is_interleaved, name_step, own_looks
from tfmatrix.model.timeline import Look, Stream, Timeline

LEAST_EXPLODED_WEIGHT = 1e6
RECOVERED = "The loss was finite again afterwards."


def troubles(timeline: Timeline) -> Iterator[Trouble]:
    """Most telling first."""
    with_losses = [stream for stream in timeline.loss_streams if stream.trains]
    for loop in with_losses:
        yield from _bad_loss(loop, timeline)
    in_weights = [found for loop in timeline.hooked_training if (found := _bad_weights(loop, timeline))]
    yield from (trouble for _, trouble in sorted(in_weights, key=lambda found: found[0]))
    yield from _bad_results(timeline)
    for loop in with_losses:
        yield from _diverged(loop, timeline)
    for loop in timeline.hooked_training:
        yield from _exploded_weights(loop, timeline)


def _bad_loss(loop: Stream, timeline: Timeline) -> Iterator[Trouble]:
    series = loop.losses
    for_good = losses.final_bad_run(series, skips_batches=loop.source != "keras")
    found = for_good or losses.first_not_finite(series)
    if found is None:
        return
    looks = own_looks(loop, timeline)
    has_bad_weights = bool(looks and looks[-1].bad)
    excuse = ""
    if not for_good and not has_bad_weights:
        excuse = RECOVERED
    elif not has_bad_weights and any(look.bad for look in looks):
        excuse = "The script put finite weights back."
    step, value = found
    yield in_loop("nan", f"The loss became {value} at {name_step(step, loop, timeline)}.", step, loop, excuse)


def _bad_weights(loop: Stream, timeline: Timeline) -> tuple[float, Trouble] | None:
    """The trouble, and when it was first seen."""
    looks = own_looks(loop, timeline)
    if not looks or not looks[-1].bad:
        return None
    last_good = max((index for index, look in enumerate(looks) if not look.bad), default=-1)
    first = looks[last_good + 1]
    assert first.bad
    is_hidden = bool(loop.losses) and losses.first_not_finite(loop.losses) is None
    weights = f"{first.bad.count} of the {first.bad.size} weights in {first.bad.name}"
    ending = ", though the loss stayed finite." if is_hidden else "."
    when = f"by {name_step(first.n, loop, timeline)}" if first.n else f"before {name_step(1, loop, timeline)}"
    text = f"{weights} were NaN or infinite {when}{ending}"
    return first.t, in_loop("nan", text, first.n, loop)


def _bad_results(timeline: Timeline) -> Iterator[Trouble]:
    """Each model is judged by the last result of each sort that it gave."""
    series: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for event in timeline.all("result"):
        series.setdefault((event["model"], event["what"]), []).append(event)
    for (model, what), results in series.items():
        bad = [each for each in results if not each["finite"]]
        if bad:
            excuse = f"A later {what} was finite." if results[-1]["finite"] else ""
            outcome = fault("nan", _describe_result(bad[-1]), where=bad[-1]["where"])
            yield Trouble(outcome, _time_of(bad[-1], timeline), model, result=what, excuse=excuse)


def _time_of(result: dict[str, Any], timeline: Timeline) -> float:
    """Validation is reported after the script's own callbacks, which may by then have put other weights back."""
    ends = [loop.ended for loop in timeline.hooked_training if loop.model == result["model"]]
    earlier_ends = [end for end in ends if end < result["t"]] if result["what"] == "validation" else []
    return float(max(earlier_ends, default=result["t"]))


def _describe_result(event: dict[str, Any]) -> str:
    at = f" at {event['where']}" if event["where"] else ""
    if event["what"] == "prediction" and event["size"] == 1:
        return f"The model's result{at} was NaN."
    if event["what"] == "prediction":
        return f"{event['count']:,} of the {event['size']:,} values predicted{at} were NaN."
    return f"The {event['what']} loss{at} was {event['value']}."


def _diverged(loop: Stream, timeline: Timeline) -> Iterator[Trouble]:
    jump = losses.divergence(loop.losses, loop.may_rise or is_interleaved(loop, timeline))
    if jump:
        at = name_step(jump.step, loop, timeline)
        text = f"The loss left {jump.before:.3g} at {at}, stayed up, and ended near {jump.after:.3g}."
        yield in_loop("diverged", text, jump.step, loop)


def _exploded_weights(loop: Stream, timeline: Timeline) -> Iterator[Trouble]:
    """For a loop whose loss the script hardly reads. Descent does not multiply weights by 100 in its second half."""
    looks = own_looks(loop, timeline)
    if len(loop.losses) >= 8 or not looks or looks[-1].largest < LEAST_EXPLODED_WEIGHT:
        return
    last, halfway = looks[-1], halfway_look(looks, looks[-1])
    if halfway and halfway.n >= 4 and last.largest >= 100 * halfway.largest:
        at = name_step(last.n, loop, timeline)
        text = f"The largest weight grew from {halfway.largest:.3g} at step {halfway.n} to {last.largest:.3g} at {at}."
        yield in_loop("diverged", text, halfway.n, loop)


def halfway_look(looks: list[Look], last: Look) -> Look | None:
    return next((look for look in reversed(looks) if look.n <= last.n / 2), None)
