"""The answer of `tfmatrix why`, stored as `why.json`, and what it asks of a traced attempt."""

from dataclasses import dataclass, field
from typing import Literal

Stage = Literal["input", "variables", "forward", "loss", "gradient", "update"]
TRACE_FOLDER = "trace"
"""It lies in the run's folder while cells are traced, and holds the request and the good cell's values."""
TRACE_REQUEST = "request.json"


@dataclass(frozen=True)
class TraceRequest:
    side: Literal["good", "bad", "alone"]
    steps: tuple[int, ...]
    """They are counted over all of the script's loops. What follows training is in the step after the last."""
    seed: int


@dataclass(frozen=True)
class Place:
    """Where a cell first goes wrong, or parts from the good one."""

    stage: Stage
    step: int
    layer: str | None = None
    weight: str | None = None
    op: str | None = None
    line: str | None = None
    error: float | None = None
    """The largest difference, as a share of the largest value."""
    confirmed: bool = False
    """It shows although both sides were given the same input there."""
    fused: bool = False
    """It shows only in compiled code."""
    text: str = ""


@dataclass(frozen=True)
class LayerDifference:
    """How far one layer's results are from the good cell's, when both are given the same input."""

    layer: str
    forward: float
    backward: float | None = None


@dataclass(frozen=True)
class Workaround:
    change: str
    """The line to paste."""
    flags: tuple[str, ...]
    """What makes that change in a cell."""
    attempts: int
    """How often it ran. It passed each time."""
    title: str = ""
    cell: str = ""


@dataclass(frozen=True)
class Why:
    format: int = 2
    where: Place | None = None
    """The first of `causes`."""
    causes: tuple[Place, ...] = ()
    workarounds: tuple[Workaround, ...] = ()
    no_help: tuple[str, ...] = ()
    not_counted: dict[str, str] = field(default_factory=dict)
    """Each switch that could not be tried, or whose pass proves nothing, with the reason."""
    layers: tuple[LayerDifference, ...] = ()
    scenario: str = ""
    good: dict[str, str] | None = None
    bad: dict[str, str] = field(default_factory=dict)
    kind: str | None = None
    """The bad end's kind of verdict. It is None if that passes."""
    failure: str = ""
    notes: tuple[str, ...] = ()
    command: str = ""
    """It runs the first workaround's cell again."""
    text: str = ""
    """All of this in words, as `why.txt` has it."""

    @property
    def is_an_answer(self) -> bool:
        return bool(self.causes or self.workarounds)
