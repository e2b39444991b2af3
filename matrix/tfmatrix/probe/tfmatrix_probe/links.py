"""Large and ignored files reach the working folder as links to read-only originals.

When Python opens one to write, the link is replaced by a copy first.
"""

import builtins
import io
import os
from typing import Any

from tfmatrix_probe import events


def _links_to_an_original(path: str) -> bool:
    if not os.path.islink(path):
        return False
    originals = tuple(events.job["linked"])
    return os.readlink(path).startswith(originals)


def _detach(file: Any, keep_content: bool) -> None:
    try:
        path = os.fsdecode(file)
        if not _links_to_an_original(path):
            return
    except (TypeError, ValueError, OSError):
        return
    import shutil

    original = os.readlink(path)
    if os.path.isfile(original):
        os.unlink(path)
        if keep_content:
            shutil.copyfile(original, path)


class Open:
    """An object, not a function: classes keep `open` as an attribute, and a function would bind as a method."""

    def __init__(self, plain_open: Any) -> None:
        self._plain_open = plain_open

    def __call__(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if isinstance(mode, str) and set(mode) & set("wa+"):
            _detach(file, keep_content="w" not in mode)
        return self._plain_open(file, mode, *args, **kwargs)


def copy_before_writing() -> None:
    plain_os_open = os.open

    class OsOpen:
        def __call__(self, path: Any, flags: int, *args: Any, **kwargs: Any) -> int:
            writes = flags & (os.O_WRONLY | os.O_RDWR)
            must_be_new = flags & os.O_EXCL
            if writes and not must_be_new and kwargs.get("dir_fd") is None:
                _detach(path, keep_content=not flags & os.O_TRUNC)
            return plain_os_open(path, flags, *args, **kwargs)

    builtins.open = io.open = Open(io.open)
    os.open = OsOpen()
    for stand_in in builtins.open, os.open:
        vars(stand_in).update(__name__="open", __qualname__="open")
    if plain_os_open in os.supports_dir_fd:
        os.supports_dir_fd.add(os.open)
