"""Arrays that a scenario checked against an answer of its own. `judge/values.py` compares one cell with another."""

from collections.abc import Iterator

from tfmatrix.judge.findings import Case, fault
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import ProbeEvent


def find(case: Case) -> Iterator[Outcome]:
    for wrong in case.timeline.all("wrong"):
        yield fault(Kind.MISMATCH, _describe(wrong))


def _describe(wrong: ProbeEvent) -> str:
    name = wrong["name"]
    shape = tuple(wrong["shape"])
    if "expected_shape" in wrong:
        expected_shape = tuple(wrong["expected_shape"])
        return f"{name} has the shape {shape}, not {expected_shape}."
    index = tuple(wrong["index"])
    return (
        f"{name}, of shape {shape}, is wrong in {wrong['count']} of its elements. "
        f"The worst, at {index}, is {wrong['actual']:.6g} for {wrong['expected']:.6g}; "
        f"the bound is {wrong['bound']:.2g}."
    )
