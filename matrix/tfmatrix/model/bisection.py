"""A bisection's answer, stored as `bisect.json`."""

from dataclasses import dataclass, field
from typing import Literal

from tfmatrix.model.matrix import Axes


@dataclass(frozen=True)
class Question:
    """What a bisection was asked. The run's plan has the target and the options."""

    good: dict[str, str] | None
    """Without one, the bisection strides back from the bad end."""
    bad: dict[str, str]
    match: str | None = None
    any_failure: bool = False
    confidence: float = 0.98
    blame: bool = True
    held: Axes = field(default_factory=dict)
    """The axes that were given besides the ends."""
    commits: bool = False
    repository: str | None = None


@dataclass(frozen=True)
class Commit:
    id: str
    title: str
    date: str
    url: str = ""


@dataclass(frozen=True)
class Culprit:
    """An axis at fault, with its values on either side of the change."""

    axis: str
    good: str
    bad: str
    untested: tuple[str, ...] = ()
    """The values between them, none of which could be tested."""
    yanked: tuple[str, ...] = ()
    """The releases between them that were yanked, and so were not tried."""
    commit: Commit | None = None
    """Under `--commits`, the one that brings the change."""
    possible_commits: tuple[Commit, ...] = ()
    """If some commits could not be tested, those among which the change lies."""


@dataclass(frozen=True)
class TestedValue:
    """What the attempts at one value of an axis showed."""

    axis: str
    value: str
    failures: int
    attempts: int
    untested_because: str = ""


@dataclass(frozen=True)
class Bisection:
    format: int = 1
    outcome: Literal["found", "range", "inconclusive"] = "inconclusive"
    """It is `range` when untested values lie between `good` and `bad`."""
    axis: str = ""
    good: str | None = None
    bad: str | None = None
    untested: tuple[str, ...] = ()
    culprits: tuple[Culprit, ...] = ()
    """What is at fault, which may be a companion in place of the axis that was searched."""
    confidence: float = 0
    probes: int = 0
    """How many different settings were tried."""
    attempts: int = 0
    scenario: str = ""
    failure: str = ""
    rate: float = 1
    """The share of attempts on the bad side that showed the failure."""
    finds_fix: bool = False
    """The good value is the later one."""
    yanked: tuple[str, ...] = ()
    first_failure: str | None = None
    """Where the failure changes form: the first value that fails in any way."""
    held: dict[str, str] = field(default_factory=dict)
    """The axes that had one value in every probe."""
    evidence: tuple[TestedValue, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """What must be read before the answer, such as that a rebuilt end does not behave like its original."""
    compare_url: str = ""
    """Between two nightlies, a link to the commits that separate them."""
    command: str = ""
    """The command that repeats the bisection."""
    suggestion: str = ""
    """When there is no answer, a command that scans between the ends."""
    text: str = ""
    """All of this in words, as `bisect.txt` has it."""
    question: Question | None = None
    """With its ends as exact versions. The first release stored only `command`."""
    scan: Axes = field(default_factory=dict)
    """The axes of `suggestion`."""
    scan_reference: dict[str, str] = field(default_factory=dict)
    companions_untried: bool = False
    """Other packages change along with a culprit, and were not swapped, so the fault may be theirs."""
