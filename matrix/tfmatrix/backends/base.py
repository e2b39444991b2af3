"""What the rest of tfmatrix needs from a backend. A new one subclasses `Backend`, and gets a line in `table.py`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Protocol

from tfmatrix.backends import install
from tfmatrix.backends.host_checks import HostCheck
from tfmatrix.backends.spy import py_spy
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import EnvironmentSpec, Host
from tfmatrix.runtime import room
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda

SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH")


class Unavailable(Exception):
    """A backend cannot run on this host. The fix has no full stop, since callers add to it."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.fix = fix


class NotInstalled(Unavailable):
    """Most hosts lack most engines, so this is seldom worth saying."""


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
    """Without it, the default in `limits.py` holds."""
    network: bool = True
    gpu: str | None = None
    """The UUID of the one card that the cell may see."""

    def with_variables(self, variables: dict[str, str]) -> "Launch":
        return replace(self, variables=self.variables | variables)


class Process(Protocol):
    """A cell that has been started."""

    @property
    def pid(self) -> int:
        """The ancestor of everything in the cell, as `inspect` commands see it."""

    @property
    def spy(self) -> str:
        """Where `inspect` commands find py-spy."""

    def output(self) -> Iterator[bytes]:
        """Standard output and error together, until the cell has ended."""

    def wait(self, seconds: float) -> int | None:
        """The exit status, with signal N as 128 + N. None if it is still running."""

    def inspect(self, command: Sequence[str]) -> str:
        """Run a command that may read the cell's processes, and return what it printed."""

    def host_pids(self) -> set[int]:
        """The cell's processes, as the host and its GPU driver number them."""

    def out_of_memory(self) -> bool:
        """Whether the cell was killed for the memory that it used."""

    def out_of_processes(self) -> bool:
        """Whether the cell has met its limit on processes and threads. `wait` ends a cell that has."""

    def was_told_to_end(self) -> bool:
        """Whether the host signalled the cell as a whole. It is asked a few seconds after the cell has ended."""

    def close(self) -> None:
        """End everything that the cell started."""


class ImageStore(Protocol):
    """The images that an engine keeps. An engine that fails raises `CellError`."""

    def sizes(self) -> dict[str, int]:
        """The bytes of each image that tfmatrix built, by name. They include the images below it."""

    def remove(self, name: str) -> bool:
        """False if the engine refuses or fails. It refuses while a container uses the image."""

    def fetch(self, name: str) -> str:
        """Pull an image unless the engine has it, and return its id."""

    def exported(self, name: str) -> AbstractContextManager[Iterator[bytes]]:
        """An image's files, as a tar stream."""


class Backend(ABC):
    name: ClassVar[str]
    """Its key in the table."""
    probe: ClassVar[str]
    """Where a cell sees the `probe` folder."""
    hides_other_cards: ClassVar[bool] = False
    """A cell has no card but its own, so CUDA need not be told which that is."""
    has_own_group: ClassVar[bool] = False
    """The control group that a cell sees is its own, and tells whether it was refused a process."""
    can_be_damaged: ClassVar[bool] = False
    """Its environments are files in the cache's folder, so it has `mend`."""

    def __init__(self, conda: Conda, options: Options, untrusted: bool = False) -> None:
        """A subclass raises `Unavailable` here if it cannot run on this host."""
        self.conda = conda
        self.context = conda.context
        self.options = options
        self.untrusted = untrusted
        """Its cells run a stranger's code."""
        py_spy()  # sysconfig's first call is not safe on several threads at once, so it is made here.

    @property
    @abstractmethod
    def can_bind(self) -> bool:
        """Whether it honours a launch's `binds`."""

    @abstractmethod
    def is_built(self, lock: Lock) -> bool:
        """Whether `build` would find the environment ready."""

    @abstractmethod
    def build(self, lock: Lock) -> Environment:
        """Build an environment unless it is ready, and tell `context.cache` that it is in use."""

    @abstractmethod
    def adopt(self, spec: EnvironmentSpec) -> Environment:
        """Use an image or an interpreter as it is. A container backend gets images, and any other gets interpreters."""

    @abstractmethod
    def inside(self, scratch: Path) -> str:
        """Where a cell sees its scratch folder."""

    @abstractmethod
    def start(self, environment: Environment, launch: Launch) -> Process:
        """Start a cell, which must end if this process is killed."""

    @abstractmethod
    def interact(self, environment: Environment, launch: Launch) -> int:
        """Run a command on the user's own terminal, and return its exit status."""

    # The rest is optional.

    def drawback(self) -> str:
        """Why `auto` should pass it over on this host, though it works."""
        return ""

    def check_options(self) -> None:  # noqa: B027
        """Raise `UserError` for an option that it cannot honour on this host."""

    def prepare_to_build(self) -> None:  # noqa: B027
        """Get what all of a container backend's builds start from, or raise `CellError` or `Unavailable`."""

    def room_to_build(self, lock: Lock) -> list[room.Need]:
        """The disk that `build` would take."""
        cache = self.context.cache.root
        return [room.in_the_cache(cache, install.not_yet_unpacked(cache, lock))]

    def mend(self, environment: Environment) -> Environment:
        """Check what `build` made, and put back any file that is damaged."""
        return environment

    def close(self) -> None:  # noqa: B027
        """Release what it holds, once every cell has ended."""

    @classmethod
    def examine(cls, context: Context, host: Host) -> list[HostCheck]:
        """Its lines in `tfmatrix doctor`. It may raise `Unavailable` or `CellError` instead."""
        return []

    @classmethod
    def open_images(cls, context: Context) -> ImageStore:
        """Reach its engine's images, or raise `Unavailable`. It is called only if the table gives an `image_prefix`."""
        raise NotImplementedError(f"The {cls.name} backend has an image_prefix, so it needs open_images.")


def layered(lower: dict[str, str], upper: dict[str, str]) -> dict[str, str]:
    """`upper` replaces `lower`, but search paths and XLA's flags are joined, so that CUDA is still found."""
    variables = lower | upper
    for name in lower.keys() & upper.keys():
        if name in SEARCH_PATHS:
            variables[name] = _joined(":", upper[name], lower[name])  # The first folder wins.
        elif name == "XLA_FLAGS":
            variables[name] = _joined(" ", lower[name], upper[name])  # The last flag wins.
    return variables


def _joined(separator: str, *parts: str) -> str:
    return separator.join(part for part in parts if part)
