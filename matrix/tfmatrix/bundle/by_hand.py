"""The commands with which a maintainer repeats a cell without tfmatrix."""

import shlex

from packaging.utils import canonicalize_name

from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import Cell
from tfmatrix.model.selectors import is_package

MOST_TROUBLE = ("keras", "keras-nightly", "tf-keras", "numpy", "protobuf", "h5py")
"""An older TensorFlow often breaks under today's release of one of these, so they are pinned too."""


def python_command(cell: Cell, script: str, arguments: tuple[str, ...] = ()) -> str:
    variables = [f"{name}={shlex.quote(value)}" for name, value in cell.variables.items()]
    flags = [f"--{name}={value}" for name, value in cell.parameters.items()]
    return " ".join([*variables, shlex.join(["python", script, *flags, *arguments])])


def install_command(cell: Cell, lock: Lock, requires: tuple[str, ...]) -> str:
    """`requires` has the names of the other packages that the script needs."""
    axes = [canonicalize_name(key) for key in cell.axes if is_package(key)]
    names = dict.fromkeys([lock.distribution, *MOST_TROUBLE, *axes, *requires])
    pins = [f"{name}=={lock.versions[name]}" for name in names if name in lock.versions]
    return shlex.join(["pip", "install", *pins])


def keras_in(lock: Lock | None) -> str:
    """Empty for the oldest releases, which hold Keras inside themselves."""
    if lock is None:
        return ""
    return lock.versions.get("keras") or lock.versions.get("keras-nightly", "")
