"""Losses, weights and results that are not finite."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tfmatrix.judge import loops, losses
from tfmatrix.judge.findings import Case, Trouble, fault, in_loop
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Look, ProbeEvent, Stream, Timeline


@dataclass(frozen=True)
class _SpoiltLoop:
    loop: Stream
    since: Look
    """The look from which its weights were never all finite again."""


def find(case: Case) -> Iterator[Trouble]:
    return troubles(case.timeline)


def troubles(timeline: Timeline) -> Iterator[Trouble]:
    for loop in loops.with_losses(timeline):
        yield from _bad_loss(loop, timeline)
    for spoilt in _spoilt_loops(timeline):
        yield _bad_weights(spoilt.loop, spoilt.since, timeline)
    yield from _bad_results(timeline)


def _bad_loss(loop: Stream, timeline: Timeline) -> Iterator[Trouble]:
    series = loop.losses
    for_good = losses.final_bad_run(series, skips_batches=loop.source != "keras")
    first_bad = for_good
    if first_bad is None:
        first_bad = losses.first_not_finite(series)
    if first_bad is None:
        return
    step, value = first_bad
    text = f"The loss became {value} at {loops.name_step(step, loop, timeline)}."
    excuse = _how_it_came_through(loops.own_looks(loop, timeline), loss_recovered=for_good is None)
    yield in_loop(Kind.NAN, text, step, loop, excuse)


def _how_it_came_through(looks: list[Look], loss_recovered: bool) -> str:
    if looks and looks[-1].bad:
        return ""
    if loss_recovered:
        return "The loss was finite again afterwards."
    if any(look.bad for look in looks):
        return "The script put finite weights back."
    return ""


def _spoilt_loops(timeline: Timeline) -> list[_SpoiltLoop]:
    """The loops that ended with bad weights, in the order in which those were first seen."""
    found = []
    for loop in timeline.hooked_training:
        since = _start_of_bad_weights(loops.own_looks(loop, timeline))
        if since:
            found.append(_SpoiltLoop(loop, since))
    return sorted(found, key=lambda spoilt: spoilt.since.t)


def _start_of_bad_weights(looks: list[Look]) -> Look | None:
    start = None
    for look in reversed(looks):
        if not look.bad:
            break
        start = look
    return start


def _bad_weights(loop: Stream, since: Look, timeline: Timeline) -> Trouble:
    bad = since.bad
    assert bad
    when = f"before {loops.name_step(1, loop, timeline)}"
    if since.n:
        when = f"by {loops.name_step(since.n, loop, timeline)}"
    text = f"{bad.count} of the {bad.size} weights in {bad.name} were NaN or infinite {when}"
    if loop.losses and losses.first_not_finite(loop.losses) is None:
        text += ", though the loss stayed finite"
    return in_loop(Kind.NAN, f"{text}.", since.n, loop)


def _bad_results(timeline: Timeline) -> Iterator[Trouble]:
    """Each model is judged by the last result of each sort that it gave."""
    series: dict[tuple[str, str], list[ProbeEvent]] = defaultdict(list)
    for event in timeline.all("result"):
        series[event["model"], event["what"]].append(event)
    for (model, what), results in series.items():
        bad = [result for result in results if not result["finite"]]
        if not bad:
            continue
        excuse = ""
        if results[-1]["finite"]:
            excuse = f"A later {what} was finite."
        last_bad = bad[-1]
        outcome = fault(Kind.NAN, _describe_result(last_bad), where=last_bad["where"])
        yield Trouble(outcome, _time_of(last_bad, timeline), model, result=what, excuse=excuse)


def _time_of(result: ProbeEvent, timeline: Timeline) -> float:
    """Validation is reported after the script's own callbacks, which may by then have put other weights back."""
    reported = float(result["t"])
    if result["what"] != "validation":
        return reported
    ends = [loop.ended for loop in timeline.hooked_training if loop.model == result["model"]]
    earlier_ends = [end for end in ends if end < reported]
    return max(earlier_ends, default=reported)


def _describe_result(result: ProbeEvent) -> str:
    at = ""
    if result["where"]:
        at = f" at {result['where']}"
    if result["what"] != "prediction":
        return f"The {result['what']} loss{at} was {result['value']}."
    if result["size"] == 1:
        return f"The model's result{at} was NaN."
    return f"{result['count']:,} of the {result['size']:,} values predicted{at} were NaN."
