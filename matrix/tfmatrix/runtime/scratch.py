"""Each process's temporary folder in the cache. The next process removes one whose owner was killed."""

import atexit
import contextlib
import os
import platform
import secrets
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tfmatrix.util.file_locks import try_lock
from tfmatrix.util.files import digest, remove_tree

OTHER_HOSTS_SECONDS = 7 * 86400
"""Some shared file systems do not show one host's locks to another, so another host's folder gets this long."""
_own: dict[Path, Path] = {}
_guard = threading.Lock()


def _host() -> str:
    return digest(platform.node(), length=3)


def _lock_file(folder: Path) -> Path:
    return Path(f"{folder}.lock")


def own_folder(parent: Path) -> Path:
    with _guard:
        if parent not in _own or not _own[parent].is_dir():
            for leftover in abandoned(parent):
                remove(leftover)
            _own[parent] = _make_own(parent)
        return _own[parent]


def _make_own(parent: Path) -> Path:
    folder = parent / f"{_host()}{secrets.token_hex(3)}"
    descriptor = os.open(_lock_file(folder), os.O_RDWR | os.O_CREAT, 0o666)
    try_lock(descriptor)  # It is held until this process ends.
    folder.mkdir()
    atexit.register(_remove_own, folder, os.getpid())
    return folder


def _remove_own(folder: Path, owner: int) -> None:
    """A forked child inherits this call, and must leave its parent's folder alone."""
    if os.getpid() == owner:
        remove(folder)


def abandoned(parent: Path) -> Iterator[Path]:
    """The folders whose owners are gone. Each is locked until the caller asks for the next."""
    for folder in parent.glob("*/"):
        with contextlib.suppress(OSError):
            if not _lock_can_be_trusted(folder):
                continue
            with _lock_file(folder).open("r+b") as lock:
                if try_lock(lock.fileno()):
                    yield folder


def _lock_can_be_trusted(folder: Path) -> bool:
    age = time.time() - folder.stat().st_mtime
    return folder.name.startswith(_host()) or age > OTHER_HOSTS_SECONDS


def remove(folder: Path) -> None:
    with contextlib.suppress(OSError):
        remove_tree(folder)
        if not folder.exists():
            _lock_file(folder).unlink()
