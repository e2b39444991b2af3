"""Sharing bytecode between local environments. A bisection builds many that differ in one package."""

import contextlib
import os
from pathlib import Path

from tfmatrix.model.lock import Lock
from tfmatrix.runtime.context import Context
from tfmatrix.util.files import write_atomic


def _pointer(context: Context, lock: Lock) -> Path:
    return context.cache.folder("bytecode") / f"{lock.distribution}-{lock.tensorflow}-{lock.python}"


def offer(context: Context, lock: Lock, folder: Path) -> None:
    write_atomic(_pointer(context, lock), folder.name)


def take(context: Context, lock: Lock, folder: Path) -> None:
    """Link in the last such environment's bytecode, for each source file that is the very same file on disk."""
    pointer = _pointer(context, lock)
    donor = str(folder.with_name(pointer.read_text())) if pointer.exists() else ""
    for place, folders, names in os.walk(f"{donor}/lib") if donor else ():
        if "include" in folders:
            folders.remove("include")
        if place.endswith("/__pycache__"):
            own = f"{folder}{place.removeprefix(donor)}"
            for name in names:
                source = f"{name.partition('.')[0]}.py"
                with contextlib.suppress(OSError):
                    if os.path.samefile(f"{os.path.dirname(place)}/{source}", f"{os.path.dirname(own)}/{source}"):
                        os.makedirs(own, exist_ok=True)
                        os.link(f"{place}/{name}", f"{own}/{name}")
