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


def own_folder(parent: Path) -> Path:
    with _guard:
        if parent not in _own or not _own[parent].is_dir():
            for left in abandoned(parent):
                remove(left)
            folder = parent / f"{_host()}{secrets.token_hex(3)}"
            try_lock(os.open(f"{folder}.lock", os.O_RDWR | os.O_CREAT, 0o666))  # held until this process ends
            folder.mkdir()
            atexit.register(_remove_own, folder, os.getpid())
            _own[parent] = folder
        return _own[parent]


def _remove_own(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        remove(folder)


def abandoned(parent: Path) -> Iterator[Path]:
    for folder in parent.glob("*/"):
        with contextlib.suppress(OSError):
            lock, is_old = Path(f"{folder}.lock"), time.time() - folder.stat().st_mtime > OTHER_HOSTS_SECONDS
            if lock.exists() and (is_old or folder.name.startswith(_host())):
                with lock.open("r+b") as stream:
                    if try_lock(stream.fileno()):
                        yield folder


def remove(folder: Path) -> None:
    with contextlib.suppress(OSError):
        remove_tree(folder)
        if not folder.exists():
            Path(f"{folder}.lock").unlink()
