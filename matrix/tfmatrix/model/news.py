"""How a cell differs from before, and the nights that it is held against."""

from dataclasses import dataclass, field
from typing import Literal

from tfmatrix.model.bisection import Culprit
from tfmatrix.model.kinds import Status

Change = Literal["new_failure", "error", "flaky", "still_failing", "fixed", "skipped", "passing"]


@dataclass(frozen=True)
class Difference:
    """An axis, a package, a script or a fact about the host that differs between two runs of a cell."""

    name: str
    before: str
    after: str


@dataclass(frozen=True)
class News:
    """How one result stands beside the earlier ones of its cell."""

    change: Change
    is_new: bool = False
    """It was not so the time before."""
    before: str = ""
    """The earlier verdict, in words."""
    last_pass: str = ""
    """When the cell last passed, or nothing if it never has."""
    differences: tuple[Difference, ...] | None = None
    """What has changed since the last pass. None if that was not looked at, or is not known."""
    culprits: tuple[Culprit, ...] = ()
    bisection: str = ""
    """What --bisect says, when it names no culprit, and where its probes are."""


@dataclass(frozen=True)
class StoredNews:
    """A nightly run's `news.json`, which holds the news of each result under its id."""

    cells: dict[str, News]


@dataclass(frozen=True)
class Entry:
    """One cell on one night."""

    row: str
    """Names the cell on every night, while its versions and its id move."""
    id: str
    scenario: str
    axes: dict[str, str]
    status: Status
    change: Change
    word: str
    """The verdict as a grid shows it."""
    kind: str | None = None
    signature: str = ""
    seconds: float = 0
    """The mean duration of one attempt."""
    follows: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Night:
    """One finished nightly run of one host."""

    name: str
    """The name of the matrix."""
    host: str
    created: str
    run: str
    """The name of its folder under `runs/HOST`, which retention may have removed."""
    cells: tuple[Entry, ...]
    summary: str = ""
    """What was new, in words. It is empty if nothing was."""
