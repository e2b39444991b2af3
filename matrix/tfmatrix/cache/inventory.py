"""The items that tfmatrix made, with their sizes. Nothing else is ever listed, so nothing else is ever removed."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tfmatrix.backends.base import ImageStore
from tfmatrix.backends.install import UNPACKED, unpacked_item
from tfmatrix.runtime import usage
from tfmatrix.util.files import read_cached, write_json

BY_KEY = ("environments", "prefixes", "files", "setups")
"""Each holds folders named by a hash. The last thing written in one is at its top, so its own time tells a change."""
WHOLE = ("uv-resolve", "repodata")
"""Each is one item, which is measured every time."""
KEY = re.compile(r"[0-9a-f]{16}|[0-9a-f]{64}")
ENVIRONMENTS = "environments/"
BLOCK_BYTES = 512

Places = dict[str, tuple[Path, ...]]
"""Each item's folders, by its name."""


@dataclass(frozen=True)
class Item:
    name: str
    label: str
    bytes: int
    last_used: float
    needs: tuple[str, ...] = ()
    in_use: bool = False
    paths: tuple[Path, ...] = ()
    """In the order of removal. An image has none."""


class _Measurement(NamedTuple):
    """An entry of `sizes.json`."""

    stamp: int
    """It changes when the item's folders do."""
    bytes: int


def size_of(paths: Iterable[Path], own_only: bool = False) -> int:
    """With `own_only`, files that are links into the unpacked wheels are left to those."""
    total = 0
    pending = [str(path) for path in paths]
    while pending:
        for entry in _entries(pending.pop()):
            try:
                stat = entry.stat(follow_symlinks=False)
            except OSError:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            elif own_only and _is_from_a_wheel(entry.name, stat):
                continue
            total += stat.st_blocks * BLOCK_BYTES
    return total


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _is_from_a_wheel(name: str, stat: os.stat_result) -> bool:
    """Bytecode is linked too, but only between environments."""
    return stat.st_nlink > 1 and not name.endswith(".pyc")


def last_use(cache: Path, name: str, paths: Sequence[Path]) -> float:
    """The time of the item's record. If that is missing or empty, it is the time of the item's last folder."""
    for path in (usage.record_of(cache, name), *paths[-1:]):
        with contextlib.suppress(OSError):
            stat = path.stat()
            if stat.st_size:
                return stat.st_mtime
    return 0


def folders(cache: Path, measure_again: bool = False) -> list[Item]:
    """The items in the cache's own folder."""
    sizes_file = cache / "sizes.json"
    earlier: dict[str, _Measurement] = {}
    if not measure_again:
        earlier = read_cached(sizes_file, dict[str, _Measurement]) or {}
    places = _keyed_folders(cache) | _whole_folders(cache) | _unpacked_wheels(cache)
    measurements = {}
    items = []
    for name, paths in places.items():
        with contextlib.suppress(FileNotFoundError):
            measurement = _measure(name, paths, earlier.get(name))
            measurements[name] = measurement
            items.append(_item(cache, name, measurement.bytes, paths))
    with contextlib.suppress(OSError):  # On a full disk, the point is to go on and free some.
        write_json(sizes_file, measurements)
    return items


def _measure(name: str, paths: tuple[Path, ...], earlier: _Measurement | None) -> _Measurement:
    stamp = sum(path.lstat().st_mtime_ns for path in paths) % 2**63
    if earlier and earlier.stamp == stamp and name not in WHOLE:
        return earlier
    return _Measurement(stamp, size_of(paths, own_only=name.startswith(ENVIRONMENTS)))


def _keyed_folders(cache: Path) -> Places:
    places: Places = {}
    for kind in BY_KEY:
        for path in (cache / kind).glob("*/"):
            if KEY.fullmatch(path.name) and not path.is_symlink():
                places[f"{kind}/{path.name}"] = (path,)
    return places


def _whole_folders(cache: Path) -> Places:
    return {name: (cache / name,) for name in WHOLE if (cache / name).is_dir()}


def _unpacked_wheels(cache: Path) -> Places:
    """uv keeps each unpacked wheel in archive-*, and points to it from wheels-*. A pointer must never outlive it."""
    unpacked = cache / UNPACKED
    pointers: dict[str, list[Path]] = defaultdict(list)
    for link in unpacked.glob("wheels-*/url/*/*/*"):
        if link.is_symlink():
            pointers[link.readlink().name].append(link.parent.parent)
    places: Places = {}
    for metadata in unpacked.glob("archive-*/*/*.dist-info"):
        archive = metadata.parent
        distribution, _, version = metadata.stem.rpartition("-")
        name = unpacked_item(distribution, version)
        other_copies = places.get(name, ())
        places[name] = (*other_copies, *pointers[archive.name], archive)
    return places


def images(cache: Path, store: ImageStore, prefix: str) -> list[Item]:
    """The images in `store` that runs with this cache have built or used. Their items' names begin with `prefix`."""
    whole_sizes = {prefix + image: size for image, size in store.sizes().items()}
    items = []
    for use in usage.recorded(cache, prefix):
        if use.item in whole_sizes:
            size_below = sum(whole_sizes.get(parent, 0) for parent in use.needs)
            items.append(_item(cache, use.item, whole_sizes[use.item] - size_below, paths=()))
    return items


def _item(cache: Path, name: str, size: int, paths: tuple[Path, ...]) -> Item:
    use = read_cached(usage.record_of(cache, name), usage.Use)
    if use is None:
        use = usage.Use(name)
    with usage.if_unused(cache, name) as unused:
        return Item(
            name=name,
            label=use.label or name,
            bytes=size,
            last_used=last_use(cache, name, paths),
            needs=use.needs,
            in_use=not unused,
            paths=paths,
        )
