"""Everything that was seen of an attempt, before any judgement."""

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
    """What was seen of one process. A new field also needs its place in `store/observations.py`."""

    ending: Ending
    exit_code: int | None = None
    seconds: float = 0
    quiet_seconds: float = 0
    timeline: Timeline = field(default_factory=Timeline)
    output: str = ""
    """The start and the end of what it printed."""
    forbidden_line: str | None = None
    """The first line that `--fail-if` matched."""
    stuck: Stuck | None = None
    telemetry: Telemetry | None = None
    notes: tuple[str, ...] = ()
    crashes: tuple[tuple[int, str], ...] = ()
    """Each child process that a signal killed, with the reason."""
    forbidden_in_tests: dict[str, str] = field(default_factory=dict)
    """In a suite: the first line that `--fail-if` matched, by the line with which pytest began the test."""


@dataclass(frozen=True)
class Circumstances:
    """What an attempt's outcome depends on, besides the plan and its processes."""

    stall: float
    """The limit that it ran under, which is lower than `--stall` for a warm start."""
    steps: int | None = None
    """The limit that it ran under, which may be lower than `--steps` for a timing attempt."""
    tensorflow: str = ""
    """The version that imported when the environment was checked."""
    import_error: str = ""
    lock_notes: tuple[str, ...] = ()
    warm_note: str = ""
    """What a pass says of a warm start that had failed before it."""


@dataclass(frozen=True)
class Observed:
    """All that the judge is given of one attempt."""

    circumstances: Circumstances
    processes: dict[str, Observation]
    """In the order that they ran, by their folder inside the attempt's.

    The first has the attempt's own folder, and so an empty name. Only a suite that was started again has more.
    """
