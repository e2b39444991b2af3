"""The items that tfmatrix made, with their sizes. Nothing else is ever listed, so nothing else is ever removed."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends.docker.engine import Engine
from tfmatrix.backends.install import UNPACKED, unpacked_item
from tfmatrix.runtime import usage
from tfmatrix.util.files import read_cached, write_json

BY_KEY = ("environments", "prefixes", "files", "setups")
"""Each holds folders named by a hash. The last thing written in one is at its top, so its own time tells a change."""
WHOLE = ("uv-resolve", "repodata")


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


def size_of(paths: Iterable[Path], own_only: bool = False) -> int:
    """With `own_only`, files that are links into the unpacked wheels are left to those."""
    total, pending = 0, [str(path) for path in paths]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    stat = entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    elif own_only and stat.st_nlink > 1 and not entry.name.endswith(".pyc"):
                        continue
                    total += stat.st_blocks * 512
    return total


def last_use(cache: Path, name: str, paths: Sequence[Path]) -> float:
    for path in (usage.record_of(cache, name), *paths[-1:]):
        with contextlib.suppress(OSError):
            if (stat := path.stat()).st_size:
                return stat.st_mtime
    return 0


def folders(cache: Path, measure_again: bool = False) -> list[Item]:
    kept = {} if measure_again else read_cached(cache / "sizes.json", dict[str, tuple[int, int]]) or {}
    sizes, items = {}, []
    for name, paths in _places(cache):
        with contextlib.suppress(FileNotFoundError):
            stamp = sum(path.lstat().st_mtime_ns for path in paths) % 2**63
            is_current = name in kept and kept[name][0] == stamp and name not in WHOLE
            sizes[name] = kept[name] if is_current else (stamp, size_of(paths, name.startswith("environments/")))
            items.append(_item(cache, name, sizes[name][1], paths))
    with contextlib.suppress(OSError):  # on a full disk, the point is to go on and free some
        write_json(cache / "sizes.json", sizes)
    return items


def _places(cache: Path) -> Iterator[tuple[str, tuple[Path, ...]]]:
    for kind in BY_KEY:
        for path in (cache / kind).glob("*/"):
            if re.fullmatch(r"[0-9a-f]{16}|[0-9a-f]{64}", path.name) and not path.is_symlink():
                yield f"{kind}/{path.name}", (path,)
    yield from ((name, (cache / name,)) for name in WHOLE if (cache / name).is_dir())
    # uv keeps each unpacked wheel in archive-*, and points to it from wheels-*. A pointer must never outlive it.
    pointers, wheels = defaultdict[str, list[Path]](list), defaultdict[str, list[Path]](list)
    for link in filter(Path.is_symlink, (cache / UNPACKED).glob("wheels-*/url/*/*/*")):
        pointers[link.readlink().name].append(link.parent.parent)
    for info in (cache / UNPACKED).glob("archive-*/*/*.dist-info"):
        name, _, version = info.stem.rpartition("-")
        wheels[unpacked_item(name, version)] += [*pointers[info.parent.name], info.parent]
    yield from ((name, tuple(paths)) for name, paths in wheels.items())


def image_names(cache: Path) -> list[str]:
    """The images that runs with this cache have built or used."""
    records = (read_cached(path, usage.Use) for path in usage.record_of(cache, usage.IMAGES).parent.glob("images-*"))
    return [record.item.removeprefix(usage.IMAGES) for record in records if record]


def images(cache: Path, engine: Engine) -> list[Item]:
    with engine.calling("list its images"):
        listed = engine.api.images(filters={"label": "tfmatrix"})
    whole = {tag: image["Size"] for image in listed for tag in image["RepoTags"] or ()}
    items = []
    for name in filter(whole.__contains__, image_names(cache)):
        use = read_cached(usage.record_of(cache, usage.IMAGES + name), usage.Use)
        below = sum(whole.get(parent.removeprefix(usage.IMAGES), 0) for parent in use.needs) if use else 0
        items.append(_item(cache, usage.IMAGES + name, whole[name] - below, ()))
    return items


def _item(cache: Path, name: str, size: int, paths: tuple[Path, ...]) -> Item:
    use = read_cached(usage.record_of(cache, name), usage.Use) or usage.Use(name)
    with usage.if_unused(cache, name) as unused:
        return Item(name, use.label or name, size, last_use(cache, name, paths), use.needs, not unused, paths)
