"""The places that go wrong only in compiled code."""

from tfmatrix.judge.places.traced import Traced, at_stage
from tfmatrix.model.why import Place


def fused_places(values: list[Traced]) -> list[Place]:
    return [_place_of(value) for value in at_stage("fused", values)]


def _place_of(value: Traced) -> Place:
    subject = value.subject
    if value.fed_by:
        subject += f", which follows {' and '.join(value.fed_by)},"
    text = f"{subject} gives another result when it is compiled than when it runs by itself, on the same input."
    return value.place("forward", text, confirmed=True)
