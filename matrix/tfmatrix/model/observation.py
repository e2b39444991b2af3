"""Everything that was seen of one process, before any judgement."""

from dataclasses import dataclass, field

from tfmatrix.model.attempt import Ending, Telemetry
from tfmatrix.model.timeline import Timeline


@dataclass(frozen=True)
class Stuck:
    """A look inside a cell that was about to be ended."""

    cores: float | None = None
    """How many cores its processes kept busy."""
    children: int = 0
    stacks: str = ""
    main_stack: str = ""
    """The main thread of the script's own process."""
    has_native: bool = False
    own_lines: tuple[str, ...] = ()
    """The user's innermost line in each process, the script's own first."""
    children_in_tensorflow: tuple[int, ...] = ()
    """The other processes whose main thread was inside TensorFlow."""


@dataclass(frozen=True)
class Observation:
    ending: Ending
    exit_code: int | None = None
    seconds: float = 0
    quiet_seconds: float = 0
    timeline: Timeline = field(default_factory=Timeline)
    output: str = ""
    """The start and the end of it."""
    forbidden_line: str | None = None
    """The first line that `--fail-if` matched."""
    stuck: Stuck | None = None
    telemetry: Telemetry | None = None
    notes: tuple[str, ...] = ()
    crashes: tuple[tuple[int, str], ...] = ()
    """Each child process that a signal killed, with the reason."""
    forbidden_in_tests: dict[str, str] = field(default_factory=dict)
    """In a suite: the first line that `--fail-if` matched, by the line with which pytest began the test."""
