"""How a cell differs from before, and the nights that it is held against."""

from dataclasses import dataclass, field
from typing import Literal

from tfmatrix.model.bisection import Culprit
from tfmatrix.model.kinds import Status

Change = Literal["new_failure", "error", "flaky", "still_failing", "fixed", "skipped", "passing"]


@dataclass(frozen=True)
class Difference:
    name: str
    before: str
    after: str


@dataclass(frozen=True)
class News:
    change: Change
    is_new: bool = False
    """It was not so the time before."""
    before: str = ""
    """The earlier verdict, in words."""
    last_pass: str = ""
    differences: tuple[Difference, ...] | None = None
    """From the last pass. None if that was not looked at, or is not known."""
    culprits: tuple[Culprit, ...] = ()
    bisection: str = ""
    """What --bisect says, when it names no culprit, and where its probes are."""


@dataclass(frozen=True)
class StoredNews:
    """A nightly run's `news.json`, by result."""

    cells: dict[str, News]


@dataclass(frozen=True)
class Entry:
    """One cell on one night."""

    row: str
    """The same on every night, while the cell's versions and id move."""
    id: str
    scenario: str
    axes: dict[str, str]
    status: Status
    change: Change
    word: str
    kind: str | None = None
    signature: str = ""
    seconds: float = 0
    """Of one attempt."""
    follows: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Night:
    name: str
    host: str
    created: str
    run: str
    """The name of its folder under `runs/HOST`, which retention may have removed."""
    cells: tuple[Entry, ...]
    summary: str = ""
    """What was new."""
