"""What is known of an environment while it is being planned."""

from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfmatrix.model.plan import EnvironmentSpec, Skip


class Impossible(Exception):
    """The environment cannot exist. The message is the reason that its cells are skipped with."""


@dataclass
class Draft:
    axes: dict[str, str]
    """These gain each default as it is chosen, so a skipped cell shows those that were chosen before the skip."""
    spec: EnvironmentSpec | None = None
    key: str = ""
    """What the plan and its cells call `spec`. A draft has either these two or a skip."""
    skip: Skip | None = None
    notes: list[str] = field(default_factory=list)
    compiles_ptx: bool = False
    pythons: tuple[str, ...] = ()
    """Those that its TensorFlow has wheels for."""


def package_of(line: str) -> str:
    """The canonical name of a requirement's package."""
    return canonicalize_name(Requirement(line).name)
