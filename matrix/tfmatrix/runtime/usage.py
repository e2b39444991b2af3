"""Which items of the cache are in use, and when each was last used.

An item is named like `environments/KEY` or `images/NAME`. Whoever uses one holds a shared lock on it, and whoever
removes one needs the exclusive lock. The kernel drops both when a process dies.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.util.file_locks import open_host_lock, share_lock, try_lock
from tfmatrix.util.files import read_cached, to_json

IMAGES = "images/"
_holder: ContextVar[contextlib.ExitStack | None] = ContextVar("holder", default=None)


@dataclass(frozen=True)
class Use:
    item: str
    label: str = ""
    needs: tuple[str, ...] = ()
    """Items that must stay for as long as this one does."""


def record_of(cache: Path, item: str) -> Path:
    """Its modification time is the item's last use."""
    return cache / "used" / item.replace("/", "-")


def recorded(cache: Path, prefix: str) -> list[Use]:
    """What is recorded of the items whose names begin with `prefix`."""
    beginning = record_of(cache, prefix)
    uses = []
    for path in beginning.parent.glob(f"{beginning.name}*"):
        use = read_cached(path, Use)
        if use:
            uses.append(use)
    return uses


def is_image(item: str) -> bool:
    """Docker's are named `images/NAME`, and another engine's like `podman-images/NAME`."""
    kind = item.partition("/")[0]
    return f"{kind}/".endswith(IMAGES)


def _open_lock(cache: Path, item: str) -> int:
    record = record_of(cache, item)
    record.parent.mkdir(parents=True, exist_ok=True)
    if is_image(item):  # An engine's images are shared by every cache on the host.
        return open_host_lock(record.name)
    return os.open(record, os.O_RDWR | os.O_CREAT, 0o666)


@contextlib.contextmanager
def holding(stack: contextlib.ExitStack) -> Iterator[None]:
    """What this thread uses meanwhile stays held until `stack` closes."""
    token = _holder.set(stack)
    try:
        yield
    finally:
        _holder.reset(token)


def use(cache: Path, item: str, label: str = "", needs: Iterable[str] = ()) -> None:
    """Call this before looking whether the item exists. Without a label, what is recorded of it stays."""
    record = record_of(cache, item)
    description = Use(item, label, tuple(needs))
    with contextlib.ExitStack() as this_call:
        holder = _holder.get()
        if holder is None:
            holder = this_call
        descriptor = _open_lock(cache, item)
        holder.callback(os.close, descriptor)
        share_lock(descriptor)
        if label and read_cached(record, Use) != description:
            record.write_bytes(to_json(description))  # It is written in place, since the lock is on this very file.
        record.touch()


@contextlib.contextmanager
def if_unused(cache: Path, item: str) -> Iterator[bool]:
    """Whether nothing holds the item. If so, nothing can until this ends."""
    descriptor = _open_lock(cache, item)
    try:
        yield try_lock(descriptor)
    finally:
        os.close(descriptor)
