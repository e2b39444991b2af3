"""What the rest of tfmatrix needs from a backend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import EnvironmentSpec

SEARCH_PATHS = {"PATH": ":", "LD_LIBRARY_PATH": ":", "LD_PRELOAD": ":", "PYTHONPATH": ":", "XLA_FLAGS": " "}


@dataclass(frozen=True)
class Check:
    """What `probe/check.py` found in an environment."""

    python: str = ""
    tensorflow: str = ""
    providers: tuple[str, ...] = ()
    """Each installed distribution that holds `tensorflow`, as `name-version`."""
    error: str = ""
    needs_driver: bool = False


@dataclass(frozen=True)
class Environment:
    location: str
    """An image's name, or a folder."""
    python: str
    variables: dict[str, str]
    check: Check
    lock: Lock | None = None
    dockerfile: str = ""
    item: str = ""
    """Its name in the cache, if tfmatrix built it."""


@dataclass(frozen=True)
class Bind:
    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class Launch:
    """Paths are as the cell sees them, but for `scratch` and each bind's source."""

    command: Sequence[str]
    scratch: Path
    cwd: str
    variables: dict[str, str] = field(default_factory=dict)
    binds: Sequence[Bind] = ()
    memory: int | None = None
    network: bool = True
    gpu: str | None = None


class Process(Protocol):
    pid: int
    """The ancestor of everything in the cell, as `inspect` commands see it."""
    spy: str

    def output(self) -> Iterator[bytes]:
        """Standard output and error together, until the cell has ended."""

    def wait(self, seconds: float) -> int | None:
        """The exit status, with signal N as 128 + N. None if it is still running."""

    def inspect(self, command: Sequence[str]) -> str:
        """Run a command that may read the cell's processes, and return what it printed."""

    def host_pids(self) -> set[int]: ...

    def out_of_memory(self) -> bool: ...

    def close(self) -> None:
        """End everything that the cell started."""


class Backend(Protocol):
    name: str
    probe: str

    @property
    def can_bind(self) -> bool: ...

    def is_built(self, lock: Lock) -> bool: ...

    def build(self, lock: Lock) -> Environment: ...

    def adopt(self, wanted: EnvironmentSpec) -> Environment:
        """An image or interpreter that is used as it is."""

    def inside(self, scratch: Path) -> str:
        """Where a cell sees its scratch folder."""

    def start(self, environment: Environment, launch: Launch) -> Process: ...

    def interact(self, environment: Environment, launch: Launch) -> int:
        """Run on the user's own terminal."""

    def close(self) -> None: ...


def layered(lower: dict[str, str], upper: dict[str, str]) -> dict[str, str]:
    """`upper` replaces `lower`, but search paths and XLA's flags are joined, so that CUDA is still found."""
    joined = {
        name: separator.join(filter(None, (upper[name], lower[name])[:: 1 if separator == ":" else -1]))
        for name, separator in SEARCH_PATHS.items()
        if name in upper and name in lower
    }
    return lower | upper | joined
