"""One execution of a cell: what was observed, and what that means."""

from dataclasses import dataclass, field
from typing import Literal

from tfmatrix.model.kinds import Status

Ending = Literal["exit", "signal", "hang", "timeout", "memory", "stopped", "not-started"]
Role = Literal["verdict", "timing", "control", "undrawn", "undrawn-control", "trace"]
"""Only `verdict` attempts are counted.

A `timing` attempt measures speed alone on the host. A `control` repeats a reference under other seeds. The `undrawn`
ones have dropout turned off. A `trace` looks inside some steps, for `why`.
"""


@dataclass(frozen=True)
class Cause:
    """A known explanation of a failure, from `data/causes.toml`."""

    id: str
    cause: str
    next_step: str


@dataclass(frozen=True)
class Outcome:
    """What the judge made of one attempt, or of one test in it."""

    status: Status
    kind: str | None = None
    message: str = ""
    signature: str = ""
    """Two failures with the same signature count as the same failure."""
    where: str = ""
    """The user's own line, such as `train.py:41`."""
    step: int | None = None
    cause: Cause | None = None
    notes: tuple[str, ...] = ()
    basis: str = ""
    """What a pass rests on."""
    raised: str = ""
    """If this comes from an exception, the name of its class."""


@dataclass(frozen=True)
class Reading:
    """One sample of a card. A value that the card does not report is None."""

    seconds: float
    utilisation: int | None = None
    memory: int | None = None
    temperature: int | None = None
    watts: float | None = None
    throttled: tuple[str, ...] = ()


@dataclass(frozen=True)
class Telemetry:
    """What the driver reported of a card while an attempt held it."""

    card: str
    total_memory: int = 0
    readings: tuple[Reading, ...] = ()
    xids: tuple[int, ...] = ()
    other_processes: tuple[int, ...] = ()
    lost: str = ""
    """The driver's error, if the card stopped answering."""


@dataclass(frozen=True)
class TestOutcome:
    """One test of a pytest suite."""

    __test__ = False  # Despite its name, pytest must not collect this class.
    name: str
    outcome: Outcome
    seconds: float = 0
    detail: str = ""
    folder: str = ""
    """Inside the attempt's folder, when the suite was started again after a hang or a crash."""


@dataclass(frozen=True)
class Comparison:
    """A cell beside its reference. `outcomes` replaces the passes of the attempts that it names."""

    reference: str = ""
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    pace: str = ""
    """Its speed beside the reference's, in words."""
    slow_ratio: float | None = None
    timed_against: str = ""
    agreed: str = ""
    """What was compared and found alike, in words."""


@dataclass(frozen=True)
class Attempt:
    cell: str
    number: int
    outcome: Outcome
    role: Role = "verdict"
    ending: Ending = "not-started"
    exit_code: int | None = None
    started: str = ""
    seconds: float = 0
    steps: int = 0
    step_seconds: float | None = None
    script_seconds: float | None = None
    """The time from the end of TensorFlow's import to the end of the script."""
    alone: bool = False
    """No other cell ran on the host meanwhile, so its timings can be trusted."""
    labels: dict[str, str] = field(default_factory=dict)
    """Axis values that the built environment gave, such as the Python that resolved."""
    measures: dict[str, float] = field(default_factory=dict)
    curves: dict[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    """Thinned series for plots: `loss`, `step_seconds` and `memory`, each as pairs of step and value."""
    cuda_libraries: tuple[str, ...] = ()
    telemetry: Telemetry | None = None
    tests: tuple[TestOutcome, ...] = ()
    warm: bool = False
    node: str = ""
    """On Slurm, the node, with its card and driver."""
