"""Sharing bytecode between local environments. A bisection builds many that differ in one package."""

import contextlib
import os
from pathlib import Path

from tfmatrix.model.lock import Lock
from tfmatrix.runtime.context import Context
from tfmatrix.util.files import write_atomic


def offer(context: Context, lock: Lock, folder: Path) -> None:
    """Let the next environment with this TensorFlow and Python take its bytecode from `folder`."""
    write_atomic(_pointer(context, lock), folder.name)


def take(context: Context, lock: Lock, folder: Path) -> None:
    """Link in the last such environment's bytecode, for each source file that is the very same file on disk."""
    pointer = _pointer(context, lock)
    if not pointer.exists():
        return
    donor = str(folder.with_name(pointer.read_text()))
    for theirs, subfolders, names in os.walk(f"{donor}/lib"):
        if "include" in subfolders:  # It holds thousands of headers, and no Python.
            subfolders.remove("include")
        if theirs.endswith("/__pycache__"):
            ours = f"{folder}{theirs.removeprefix(donor)}"
            _link_bytecode(theirs, ours, names)


def _pointer(context: Context, lock: Lock) -> Path:
    return context.cache.folder("bytecode") / f"{lock.distribution}-{lock.tensorflow}-{lock.python}"


def _link_bytecode(theirs: str, ours: str, names: list[str]) -> None:
    """Link files from one `__pycache__` into another."""
    their_package = os.path.dirname(theirs)
    our_package = os.path.dirname(ours)
    for name in names:
        module = name.partition(".")[0]
        with contextlib.suppress(OSError):
            if os.path.samefile(f"{their_package}/{module}.py", f"{our_package}/{module}.py"):
                os.makedirs(ours, exist_ok=True)
                os.link(f"{theirs}/{name}", f"{ours}/{name}")
