"""What the user asked for, from a matrix file and flags."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from tfmatrix.model.issue import Issue
from tfmatrix.model.kinds import NOTE_KINDS, SILENT_KINDS

Positive = Annotated[float, Meta(gt=0, le=1e9)]
Count = Annotated[int, Meta(ge=1, le=10**9)]
Tolerance = Annotated[float, Meta(ge=0, le=1e30)]
Axes = dict[str, tuple[str, ...]]

# msgspec checks a value against these words, which a type checker cannot compute from the table of kinds.
if TYPE_CHECKING:
    NoteKind = str
    """Notes, unless `--fail-on` or the scenario names them."""
    SilentKind = str
    """Faults that raise no error, which `--allow` can make notes."""
else:
    NoteKind = Literal[tuple(kind.value for kind in NOTE_KINDS)]
    SilentKind = Literal[tuple(kind.value for kind in SILENT_KINDS)]


@dataclass(frozen=True)
class Options:
    """Each field is a key of the matrix file, and has a flag of the same name."""

    backend: str = "auto"
    """One of the choices in `backends/table.py`."""
    base_image: str | None = None
    jobs: Count | None = None
    warm: bool | None = None
    repeat: Count = 1
    timeout: Positive = 1800
    stall: Positive = 60
    memory: str | None = None
    only: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()

    watch: bool = True
    loss: str | None = None
    fail_on: tuple[NoteKind, ...] = ()
    allow: tuple[SilentKind, ...] = ()
    slow_ratio: Annotated[float, Meta(gt=1, le=1000)] = 3
    fail_if: tuple[str, ...] = ()
    compare: bool = False
    seed: Annotated[int, Meta(ge=0, lt=2**32)] | None = None
    reference: tuple[str, ...] = ()
    rtol: Tolerance = 1e-3
    atol: Tolerance = 1e-5

    project: str | None = None
    module: str | None = None
    requirements: tuple[str, ...] = ()
    strict_requirements: bool = False
    setup: str | None = None
    system_packages: tuple[str, ...] = ()
    steps: Count | None = None
    for_seconds: Positive | None = None
    data: tuple[str, ...] = ()
    network: bool = True
    keep: bool = False

    gpus: tuple[str, ...] = ()
    cuda_from: str | None = None


@dataclass(frozen=True)
class Slurm:
    """The `[slurm]` table."""

    partition: str | None = None
    gpu_partition: str | None = None
    time: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    cpus: Count = 2
    memory: str | None = None
    gpus: dict[str, str] = field(default_factory=dict)
    """Each type's compute capability."""
    driver: str | None = None
    retries: Annotated[int, Meta(ge=0, le=100)] = 2


@dataclass(frozen=True)
class Known:
    """One `[[known]]` entry: a failure that is expected in the cells that `where` selects."""

    where: Axes
    kinds: tuple[str, ...] = ()
    reason: str = ""


@dataclass(frozen=True)
class Matrix:
    name: str = ""
    scenarios: tuple[str, ...] = ()
    axes: Axes = field(default_factory=dict)
    exclude: tuple[Axes, ...] = ()
    include: tuple[Axes, ...] = ()
    known: tuple[Known, ...] = ()
    options: Options = Options()
    untrusted: bool = False
    """Its scripts came from a bundle or from an issue's text, so they are a stranger's code."""
    bundle: str = ""
    """The path of that bundle or text on this host, for the commands that reports suggest."""
    slurm: Slurm = Slurm()
    submit: bool = False
    """--slurm: attempts run as jobs."""
    shard: tuple[int, int] | None = None
    places: dict[str, str] = field(default_factory=dict)
    """Where each key was written, such as `lab.toml:7`, for messages."""
    issue: Issue | None = None
    confined: bool = False
    """Its script came from `reduce`, so nobody wrote it, and it may write only in its own folders."""

    @property
    def included_scenarios(self) -> list[str]:
        """The words that name scenarios in `[[include]]` entries."""
        words: list[str] = []
        for entry in self.include:
            words += entry.get("scenario", ())
        return words

    def place_of(self, key: str) -> str:
        """Where an axis was written, or else its key."""
        return self.places.get(key, key)
