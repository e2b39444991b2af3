"""How much disk some archives take once they are unpacked, and the refusal of a build that cannot fit."""

import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive
from tfmatrix.util import units

SPARE_BYTES = 100 * 2**20
"""For bytecode, and for the cells' own folders."""


@dataclass(frozen=True)
class Need:
    folder: Path
    bytes: int
    fix: str


def room_for(archives: Iterable[Archive]) -> int:
    """TensorFlow's own wheel unpacks to five times its size, and NVIDIA's to about twice theirs."""
    size = sum(archive.size for archive in archives)
    return min(6 * size, 3 * size + 2**30)


def in_the_cache(cache: Path, archives: Iterable[Archive]) -> Need:
    fix = "Free some space there, as `tfmatrix gc --all` does, or set TFMATRIX_CACHE to a folder on a larger disk."
    return Need(cache, room_for(archives) + SPARE_BYTES, fix)


def require(needs: Iterable[Need], label: str) -> None:
    """Raises CellError unless each disk has room for all that is needed on it."""
    needed_on: Counter[int] = Counter()
    for need in needs:
        disk = need.folder.stat().st_dev
        needed_on[disk] += need.bytes
        usage = shutil.disk_usage(need.folder)
        gives_figures = usage.total > 0
        if gives_figures and usage.free < needed_on[disk]:
            wanted = f"Installing {label} needs about {units.size(needed_on[disk])} at {need.folder}"
            raise CellError(Kind.HOST, f"{wanted}, and only {units.size(usage.free)} is free. {need.fix}")
