"""A line of `tfmatrix doctor`, and the check of free space that it shares with the backends."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tfmatrix.util import units

ENOUGH_DISK = 20 * 2**30


@dataclass(frozen=True)
class HostCheck:
    check: str
    status: Literal["ok", "warning", "problem"]
    """A problem stops every run. A warning stops some, or makes them tell less."""
    message: str
    fix: str = ""


def check_disk(check: str, path: Path, fix: str, least: int = 0) -> HostCheck:
    """Little free space at `path` is a warning, and fewer than `least` bytes is a problem."""
    free = shutil.disk_usage(path).free
    if free >= ENOUGH_DISK:
        return HostCheck(check, "ok", f"{units.size(free)} is free at {path}.")
    message = f"Only {units.size(free)} is free at {path}, and one environment takes 1 to 5 GB."
    if free < least:
        return HostCheck(check, "problem", message, fix)
    return HostCheck(check, "warning", message, fix)
