"""A bisection's answer, stored as `bisect.json`."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Culprit:
    axis: str
    good: str
    bad: str
    untested: tuple[str, ...] = ()
    yanked: tuple[str, ...] = ()


@dataclass(frozen=True)
class TestedValue:
    axis: str
    value: str
    failures: int
    attempts: int
    untested_because: str = ""


@dataclass(frozen=True)
class Bisection:
    format: int = 1
    outcome: Literal["found", "range", "inconclusive"] = "inconclusive"
    axis: str = ""
    good: str | None = None
    bad: str | None = None
    untested: tuple[str, ...] = ()
    culprits: tuple[Culprit, ...] = ()
    confidence: float = 0
    probes: int = 0
    attempts: int = 0
    scenario: str = ""
    failure: str = ""
    rate: float = 1
    finds_fix: bool = False
    yanked: tuple[str, ...] = ()
    first_failure: str | None = None
    """Where the failure changes form: the first value that fails in any way."""
    held: dict[str, str] = field(default_factory=dict)
    evidence: tuple[TestedValue, ...] = ()
    notes: tuple[str, ...] = ()
    compare_url: str = ""
    command: str = ""
    suggestion: str = ""
    text: str = ""
