"""Where a NaN, or a loss that explodes, begins in a cell that is traced by itself."""

import dataclasses

from tfmatrix.judge.places.traced import Traced, at_stage, by_step, innermost
from tfmatrix.model.timeline import Timeline
from tfmatrix.model.why import Place

HANDED_ON = ("input", "weight", "forward", "loss", "gradient", "update")
"""A single operation may rightly give an infinity, as a mask does. Values at these stages may not."""
LEAP = 30
"""A value that has grown by this factor since the first traced step is out of the ordinary."""


def origin_of_nan(timeline: Timeline) -> Place | None:
    for values in by_step(timeline).values():
        place = _origin_among(values)
        if place:
            return place
    return None


def _origin_among(values: list[Traced]) -> Place | None:
    spoiled = [value for value in values if value.stage in HANDED_ON and not value.finite]
    before = values
    if spoiled:
        before = values[: values.index(spoiled[0])]
    operations = at_stage("operation", before)
    makers = [each for each in operations if each.inputs_finite and not each.finite]
    if makers and not operations[-1].finite:
        text = f"{makers[-1].subject} is the first to give NaN or infinity, from finite inputs."
        has_reached_the_loss = bool(spoiled) and spoiled[0].stage == "loss"
        return makers[-1].place("loss" if has_reached_the_loss else "forward", text, confirmed=True)
    if not spoiled:
        return None
    return _place_of(spoiled[0], values)


def _place_of(first: Traced, values: list[Traced]) -> Place:
    match first.stage:
        case "input" if first.comes_from_outside:
            return first.place("input", "The batch itself holds NaN or infinity.", confirmed=True)
        case "input":
            return first.place("input", f"{first.subject} is the first to be given NaN or infinity.")
        case "weight":
            return first.place("variables", f"{first.subject} holds NaN or infinity as the step begins.")
        case "forward":
            text = f"{first.subject} is the first to give NaN or infinity, from finite inputs and weights."
            return first.place("forward", text, confirmed=True)
        case "loss":
            return first.place("loss", "The loss is NaN or infinite, from finite outputs.", confirmed=True)
        case "gradient":
            return _spoiled_gradient(values)
    text = f"The optimizer makes {first.subject} NaN or infinite, from a finite gradient."
    return first.place("update", text, confirmed=True)


def _spoiled_gradient(values: list[Traced]) -> Place:
    """Gradients flow backwards, so the last layer is the first to be reached."""
    layers = innermost([value for value in at_stage("backward", values) if not value.finite])
    if layers:
        text = f"{layers[-1].subject} gives a finite result, but sends NaN or infinity back as its gradient."
        return layers[-1].place("gradient", text, confirmed=True)
    last = [value for value in at_stage("gradient", values) if not value.finite][-1]
    return last.place("gradient", f"The gradient of {last.subject} is NaN or infinite, though the loss is finite.")


def origin_of_growth(timeline: Timeline) -> Place | None:
    """This explains a verdict and makes none, since healthy training has large values too."""
    steps = list(by_step(timeline).values())
    for values in steps:
        place = _grown_batch(steps[0], values) or _oversized_update(values) or _grown_result(steps[0], values)
        if place:
            return place
    return None


def _grown(stage: str, first: list[Traced], values: list[Traced]) -> list[tuple[Traced, float]]:
    """Each value that has leapt since the first step, with the factor."""
    grown = []
    for old, new in zip(at_stage(stage, first), at_stage(stage, values), strict=False):
        if old.layer == new.layer and old.size and new.size > LEAP * old.size:
            grown.append((new, new.size / old.size))
    return grown


def _grown_batch(first: list[Traced], values: list[Traced]) -> Place | None:
    for value, factor in _grown("input", first, values):
        if value.comes_from_outside:
            return value.place("input", f"The batch holds values {factor:.3g} times as large as the first one's.")
    return None


def _oversized_update(values: list[Traced]) -> Place | None:
    """A bias starts at zero, so a change is held against the largest weight of all."""
    updates = at_stage("update", values)
    largest_weight = max((update.weight_size for update in updates), default=0)
    largest = max(updates, key=lambda update: update.size, default=None)
    if largest is None or not 0 < largest_weight < largest.size:
        return None
    factor = largest.size / largest_weight
    text = f"The optimizer moves {largest.subject} by {factor:.3g} times the size of the largest weight."
    return largest.place("update", f"{text} The learning rate may be too high.")


def _grown_result(first: list[Traced], values: list[Traced]) -> Place | None:
    for value, factor in _grown("forward", first, values):
        return value.place("forward", f"{value.subject} is the first whose result has grown, {factor:.3g} times.")
    for value, factor in _grown("loss", first, values):
        place = value.place("loss", f"The loss has grown {factor:.3g} times, and no layer's result has.")
        return dataclasses.replace(place, layer=None)
    return None
