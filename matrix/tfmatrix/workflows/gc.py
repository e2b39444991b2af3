"""Shrinking the cache on request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.cache.eviction import Cache, to_remove
from tfmatrix.cache.inventory import Item, size_of
from tfmatrix.runtime import scratch
from tfmatrix.runtime.context import Context

NEVER_REMOVED = {"keras": "Keras' downloads", "ptx": "kernels compiled from PTX"}
"""What each of these folders of the cache holds."""


@dataclass(frozen=True)
class Cleanup:
    """In a dry run, `removed` and `freed_bytes` say what would have gone."""

    cache_folder: Path
    limit: int
    items: Sequence[Item]
    """What the cache held, with the most recently used first."""
    removed: set[str]
    total_bytes: int
    freed_bytes: int
    dry_run: bool


@dataclass(frozen=True)
class KeptFolder:
    path: Path
    description: str
    bytes: int


def clean_cache(context: Context, limit: int | None, everything: bool, dry_run: bool) -> Cleanup:
    """Without `limit`, the cache's own limit holds. `everything` removes all that is not in use."""
    if everything:
        limit = 0
    cache = Cache(context, limit)
    room = cache.limit
    if everything:
        room = -1  # An item of no size would fit in a room of 0.

    abandoned = list(scratch.abandoned(context.cache.folder("scratch")))
    abandoned_bytes = size_of(abandoned)
    with context.exclusive("trimming"), context.events.activity("Measuring the cache", announce=False):
        items = cache.items(measure_again=True)
        items.sort(key=lambda item: item.last_used, reverse=True)
        removed = to_remove(items, room)
        if not dry_run:
            for folder in abandoned:
                scratch.remove(folder)
            removed = cache.remove(removed)

    return Cleanup(
        cache_folder=context.cache.root,
        limit=cache.limit,
        items=items,
        removed={item.name for item in removed},
        total_bytes=_bytes_of(items) + abandoned_bytes,
        freed_bytes=_bytes_of(removed) + abandoned_bytes,
        dry_run=dry_run,
    )


def kept_folders(cache_folder: Path) -> Iterator[KeptFolder]:
    """The folders that hold something, and that are neither counted nor removed."""
    for name, description in NEVER_REMOVED.items():
        path = cache_folder / name
        size = size_of([path])
        if size:
            yield KeptFolder(path, description, size)


def _bytes_of(items: Sequence[Item]) -> int:
    return sum(item.bytes for item in items)
