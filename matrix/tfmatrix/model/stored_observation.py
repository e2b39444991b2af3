"""`observation.json`: what was seen of an attempt, less the bulk that the files beside it already hold."""

from dataclasses import dataclass, field
from typing import Any

from tfmatrix.model.attempt import Ending, Telemetry
from tfmatrix.model.observation import Circumstances, Stuck


@dataclass(frozen=True)
class Extent:
    """How much of the events file the judge saw. A process that is being ended may still add to that file."""

    steps: dict[str, int] = field(default_factory=dict)
    """The count for each loop."""
    looks: dict[str, int] = field(default_factory=dict)
    """The count for each loop."""
    memory: dict[str, int] = field(default_factory=dict)
    """The count of samples for each process."""
    events: dict[str, int] = field(default_factory=dict)
    """The count for each name."""
    positions: tuple[dict[str, Any], ...] = ()
    """The last event that told where each process was."""


@dataclass(frozen=True)
class StoredProcess:
    ending: Ending
    exit_code: int | None = None
    seconds: float = 0
    quiet_seconds: float = 0
    forbidden_line: str | None = None
    forbidden_in_tests: dict[str, str] = field(default_factory=dict)
    stuck: Stuck | None = None
    """It lacks the stacks, which have a file of their own."""
    telemetry: Telemetry | None = None
    notes: tuple[str, ...] = ()
    crashes: tuple[tuple[int, str], ...] = ()
    extent: Extent = Extent()
    sizes: dict[str, int] = field(default_factory=dict)
    """The bytes in each of its files, so that one that is lost or cut is not taken for what was seen."""


@dataclass(frozen=True)
class StoredObservation:
    circumstances: Circumstances
    processes: dict[str, StoredProcess]
