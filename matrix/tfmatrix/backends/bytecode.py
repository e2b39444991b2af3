"""Compiling bytecode, sharing it between local environments, and finding any that is cut."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from tfmatrix.gpu.host import cores
from tfmatrix.model.lock import Lock
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.tools import run_tool
from tfmatrix.util.files import read_cached, write_atomic, write_json

MOST_COMPILERS = 8
NEVER_IMPORTED = r"/(test|idlelib|lib2to3|turtledemo)/|.*/tests/"
READABLE = "bytecode.json"
"""The size that each file of bytecode had when it was last read whole. No installer records those."""
READ_EACH = """
import marshal, sys
header = 16 if sys.version_info >= (3, 7) else 12
for number, path in enumerate(open(sys.argv[1], "rb").read().split(b"\\0")):
    try:
        with open(path, "rb") as stream:
            marshal.loads(stream.read()[header:])
    except FileNotFoundError:
        pass
    except Exception:
        print("unreadable", number)
"""


def compile_all(context: Context, lock: Lock, python: Path, folder: Path, moved_to: str) -> None:
    """Compile the sources in `folder`, none of which runs. One that does not compile is passed over."""
    command = [str(python), "-E", "-S", "-m", "compileall", "-qq"]
    if not lock.has_python_2:
        command.append(f"-j{min(cores(), MOST_COMPILERS)}")
    not_worth_it = f"^{re.escape(str(folder))}({NEVER_IMPORTED})"
    run_tool(context.stop, [*command, "-x", not_worth_it, "-d", moved_to, folder], env={}, cwd=python.parent)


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


def unreadable(context: Context, python: Path, folder: Path, files: Iterable[str]) -> list[Path]:
    """The bytecode of these files in `folder` that `python` cannot read. It would raise, and not compile them again."""
    sizes = _sizes_of_bytecode(folder, files)
    readable = read_cached(folder / READABLE, dict[str, int]) or {}
    unread = [name for name, size in sizes.items() if readable.get(name) != size]
    if not unread:
        return []
    cut = _read_each(context, python, folder, unread)
    for name in cut:
        del sizes[name]
    write_json(folder / READABLE, sizes)
    return [folder / name for name in cut]


def _sizes_of_bytecode(folder: Path, files: Iterable[str]) -> dict[str, int]:
    packages = {os.path.dirname(name) for name in files if name.endswith(".py")}
    sizes = {}
    for package in packages:
        with contextlib.suppress(OSError), os.scandir(folder / package / "__pycache__") as entries:
            for entry in entries:
                if entry.name.endswith(".pyc"):
                    sizes[os.path.join(package, "__pycache__", entry.name)] = entry.stat().st_size
    return sizes


def _read_each(context: Context, python: Path, folder: Path, names: list[str]) -> list[str]:
    with tempfile.NamedTemporaryFile(dir=context.cache.scratch(), buffering=0) as listing:
        listing.write(b"\0".join(bytes(folder / name) for name in names))
        result = run_tool(context.stop, [python, "-I", "-S", "-B", "-c", READ_EACH, listing.name], env={})
    if result.returncode:  # Python needs some of them in order to start at all.
        context.stop.wait_for_shutdown()
        return names
    lines = [line for line in result.stdout.splitlines() if line.startswith("unreadable ")]
    return [names[int(line.removeprefix("unreadable "))] for line in lines]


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
