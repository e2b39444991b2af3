"""A matrix expanded into cells."""

from dataclasses import dataclass, field

from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.scenario import Scenario

BACKEND_AXIS = AxisGroup.VARIABLE.key("KERAS_BACKEND")
OTHER_BACKENDS = {"jax": "JAX", "torch": "PyTorch"}
"""Those of Keras 3 besides TensorFlow that tfmatrix installs and watches, with their names in prose."""


@dataclass(frozen=True)
class EnvironmentSpec:
    """An environment before it is locked. With `image` or `interpreter`, it is used as it is."""

    tensorflow: str = ""
    distribution: str = ""
    pythons: tuple[str, ...] = ()
    """In order of preference. The first that resolves is taken."""
    as_of: str = "release"
    forced: tuple[str, ...] = ()
    """Requirements from `--with`, which override the date and TensorFlow's declared ranges."""
    loose: tuple[str, ...] = ()
    """The project's requirements, which are loosened if they cannot hold."""
    strict: bool = False
    wheels_only: bool = False
    """Building a source archive runs its code on the host, which a stranger's requirements must not cause."""
    cuda: str = ""
    cudnn: str = ""
    cuda_from: str = ""
    image: str = ""
    interpreter: str = ""
    constraints: tuple[str, ...] = ()
    """Each counts among `loose` if something else brings its package in."""

    def __post_init__(self) -> None:
        named = [name for name in ("tensorflow", "image", "interpreter") if getattr(self, name)]
        if len(named) > 1:
            raise ValueError(f"An environment cannot name both `{named[0]}` and `{named[1]}`")


@dataclass(frozen=True)
class Skip:
    kind: str
    reason: str


@dataclass(frozen=True)
class Cell:
    id: str
    scenario: str
    axes: dict[str, str]
    environment: str = ""
    """Its key in `Plan.environments`. It is empty for a cell that the planner skipped."""
    skip: Skip | None = None
    notes: tuple[str, ...] = ()
    asked: dict[str, str] = field(default_factory=dict)
    """The words that stood for an axis value, such as `latest`."""
    compiles_ptx: bool = False
    follows: dict[str, str] = field(default_factory=dict)
    """The axes whose value can move by itself: the word that each follows, or nothing if it is left to its default."""
    saves: bool = False
    """Under `crossload`, the files that it writes are kept for other cells."""
    loads_from: str = ""
    """Under `crossload`, the id of the cell whose files it starts with."""
    loads_at_home: bool = False
    """It runs in the same environment as that cell."""

    @property
    def variables(self) -> dict[str, str]:
        return AxisGroup.VARIABLE.by_name(self.axes)

    @property
    def parameters(self) -> dict[str, str]:
        return AxisGroup.PARAMETER.by_name(self.axes)

    @property
    def on_gpu(self) -> bool:
        return self.axes.get("device") == "gpu"

    @property
    def keras_backend(self) -> str:
        """Empty unless the matrix names one."""
        return self.axes.get(BACKEND_AXIS, "")


@dataclass(frozen=True)
class Card:
    index: int
    uuid: str
    model: str
    capability: str
    memory: int
    slice: int | None = None
    """For a MIG slice, its number on the card that `index` names."""

    @property
    def place(self) -> str:
        if self.slice is None:
            return str(self.index)
        return f"{self.index}:{self.slice}"


@dataclass(frozen=True)
class Host:
    name: str = ""
    system: str = ""
    processor: str = ""
    cores: int = 0
    memory: int = 0
    driver: str = ""
    cards: tuple[Card, ...] = ()
    no_gpu_because: str = ""

    @property
    def card_models(self) -> tuple[str, ...]:
        """Each model once, however many such cards there are."""
        return tuple(dict.fromkeys(card.model for card in self.cards))

    @property
    def no_gpu(self) -> Skip:
        return Skip(Kind.NO_GPU, f"This host has no usable NVIDIA GPU: {self.no_gpu_because}")


@dataclass(frozen=True)
class Shard:
    number: int
    count: int
    whole: str
    """The same in every shard of one plan."""
    places: dict[str, int]
    """Each cell's position in that plan."""


@dataclass(frozen=True)
class Plan:
    matrix: Matrix
    scenarios: dict[str, Scenario]
    environments: dict[str, EnvironmentSpec]
    cells: tuple[Cell, ...]
    host: Host = Host()
    created: str = ""
    backend: str = ""
    previous: dict[str, str] = field(default_factory=dict)
    """In a rerun, each result's earlier verdict."""
    shard: Shard | None = None
    pythons: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The Pythons that each TensorFlow of the plan has wheels for."""
    holds_probes: bool = False
    """A search chose its cells, as a bisection does, so they are no grid to draw conclusions from."""
    is_a_night: bool = False
    """Under `--compare`, a cell that has no reference is held against its own earlier numbers."""
    references: dict[str, str] = field(default_factory=dict)
    """In a rerun, the cell that each cell was compared with before."""
    speed_references: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        if self.matrix.name:
            return self.matrix.name
        return ", ".join(self.scenarios)

    @property
    def is_a_crossload(self) -> bool:
        """Its saving cells come first, so one look tells."""
        return bool(self.cells) and self.cells[0].saves

    def fails_when_slow(self, scenario: str) -> bool:
        options = self.matrix.options
        if Kind.SLOW in options.allow:
            return False
        return Kind.SLOW in options.fail_on or Kind.SLOW in self.scenarios[scenario].fail_on
