"""What the probe reported from inside the traced steps."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from tfmatrix.judge.tolerance import ROUNDING
from tfmatrix.model.timeline import Timeline
from tfmatrix.model.why import Place, Stage


@dataclass(frozen=True)
class Traced:
    """One value that a step passed through."""

    step: int
    stage: str
    """Besides the stages of a place, it may be `weight`, `operation`, `backward` or `fused`."""
    error: float | None = None
    """None if the good cell has no such value."""
    size: float = 0
    finite: bool = True
    precision: str = ""
    layer: str = ""
    parents: tuple[str, ...] = ()
    """The layers around it, from the outermost."""
    is_model: bool = False
    line: str = ""
    weight: str = ""
    weight_size: float = 0
    op: str = ""
    fed_by: tuple[str, ...] = ()
    inputs_error: float = 0
    inputs_finite: bool = True
    has_drawn: bool = False
    turns_a_corner: bool = False
    trained_by: str = ""

    def exceeds(self, bound: float) -> bool:
        return self.error is not None and self.error > bound

    @property
    def inside(self) -> str:
        """The innermost layer around it, or nothing."""
        if not self.parents:
            return ""
        return self.parents[-1]

    @property
    def comes_from_outside(self) -> bool:
        """Whether it is a batch, and not what one layer hands to another."""
        return self.stage == "input" and not self.parents and (self.is_model or not self.layer)

    @property
    def subject(self) -> str:
        """Such as: the weight `kernel` of the layer `head`."""
        names = []
        if self.weight:
            names.append(f"the weight `{self.weight}`")
        if self.layer and self.is_model:
            names.append(f"the model `{self.layer}`")
        elif self.layer:
            names.append(f"the layer `{self.layer}`")
        if not names and self.op:
            return f"the operation {self.op}"
        return " of ".join(names) or "the computation"

    def place(self, stage: Stage, text: str, confirmed: bool = False) -> Place:
        return Place(
            stage=stage,
            step=self.step,
            layer=self.layer or self.inside or None,
            weight=self.weight or None,
            op=self.op or None,
            line=self.line or None,
            error=self.error,
            confirmed=confirmed,
            fused=self.stage == "fused",
            text=text[:1].upper() + text[1:],
        )


def by_step(timeline: Timeline) -> dict[int, list[Traced]]:
    """The values of each traced step, in the order in which they were met."""
    steps = defaultdict(list)
    for event in timeline.all("traced"):
        with contextlib.suppress(msgspec.ValidationError):
            value = msgspec.convert(event, Traced)
            steps[value.step].append(value)
    return dict(sorted(steps.items()))


def at_stage(stage: str, values: Iterable[Traced]) -> list[Traced]:
    return [value for value in values if value.stage == stage]


def rounding_among(values: Iterable[Traced]) -> float:
    """What rounding can do in the coarsest precision that the step uses."""
    return max([ROUNDING["float32"], *(ROUNDING.get(value.precision, 0) for value in values)])


def innermost(values: list[Traced]) -> list[Traced]:
    """A layer shares the faults of the layers inside it, so it is left out if one of those is here too."""
    outer = {parent for value in values for parent in value.parents}
    return [value for value in values if value.layer not in outer]
