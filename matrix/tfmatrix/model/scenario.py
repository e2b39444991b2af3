"""What a cell runs."""

from dataclasses import dataclass, field

from tfmatrix.model.matrix import Axes


@dataclass(frozen=True)
class Scenario:
    name: str
    kind: str
    """The name of one of the kinds of target in `subjects/table.py`."""
    entry: str
    """A path inside `folder`, or a module's name."""
    folder: str
    """What each attempt gets a copy of: the project, or the folder that holds the script."""
    sources: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of the script and of each local module that it imports, by path inside `folder`."""
    bundled: bool = False
    in_project: bool = False
    """Its folder is a project, whose top is on the import path."""
    params: Axes | None = None
    """The parameters that it declares, with the values that run by default. None if it declares nothing."""
    choices: Axes = field(default_factory=dict)
    """The values that a parameter may have, where the scenario limits them."""
    requires: tuple[str, ...] = ()
    fail_on: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    track_cpu: float | None = None
    """A tolerance within which a GPU cell's losses must follow the CPU cell's, even without `--compare`."""
    notes: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    """Limits on the packages that `requires` may bring in."""
    python_2_at: str = ""
    """The first line that only Python 2 reads, such as `train.py:3`, in the script or in what it always imports."""
