"""A run's verdicts. `Grid` is `grid.json`, and every report renders from it."""

from dataclasses import dataclass, field

from tfmatrix.model.attempt import Cause
from tfmatrix.model.issue import Issue
from tfmatrix.model.kinds import Status
from tfmatrix.model.news import News
from tfmatrix.model.plan import Host, Shard


@dataclass(frozen=True)
class Result:
    """The verdict of one cell, or of one test in a cell that runs a suite."""

    id: str
    scenario: str
    axes: dict[str, str]
    status: Status
    backend: str = ""
    kind: str | None = None
    message: str = ""
    notes: tuple[str, ...] = ()
    known: bool = False
    attempts: int = 0
    failures: int = 0
    seconds: float = 0
    signature: str = ""
    step: int | None = None
    where: str = ""
    cause: Cause | None = None
    known_reason: str = ""
    control: bool = False
    """The scenario caused this fault on purpose, so it is no reproduction."""
    detail: str = ""
    """What pytest said of this test."""
    cell: str = ""
    """The planned cell. It differs from `id` only for one test of a pytest suite."""
    environment: str = ""
    reference: str = ""
    folder: str = ""
    """The attempt that shows this verdict, relative to the run's folder."""
    previous: str = ""
    """In a rerun, the earlier verdict."""
    run: str = ""
    """In a merged grid, the run's folder."""
    measures: dict[str, float] = field(default_factory=dict)
    cuda_libraries: tuple[str, ...] = ()
    warm: bool = False
    node: str = ""
    follows: dict[str, str] = field(default_factory=dict)
    news: News | None = None
    """In a nightly run or a diff, how this differs from before."""
    basis: str = ""
    """What a pass rests on: the steps and losses seen, the attempts, and its speed beside the reference's."""
    raised: str = ""
    """For an exception, the name of its class. Older runs have it only in the signature."""
    reported_error: str = ""
    """In the run of an issue that quotes an error, one of the words of `Sighting`."""

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "flaky")


@dataclass(frozen=True)
class Explanation:
    """The axis values under which a scenario fails in one way."""

    scenario: str
    kind: str
    when: tuple[dict[str, tuple[str, ...]], ...]
    text: str
    signature: str = ""
    confounded: tuple[tuple[str, ...], ...] = ()
    separate: str = ""


@dataclass(frozen=True)
class Grid:
    name: str = ""
    created: str = ""
    hosts: tuple[Host, ...] = ()
    interrupted: bool = False
    cells: tuple[Result, ...] = ()
    explanations: tuple[Explanation, ...] = ()
    shard: Shard | None = None
    missing_shards: tuple[str, ...] = ()
    """In a merged grid, such as `2/4`."""
    issue: Issue | None = None
