"""Which wheels install on Linux x86-64 for a given Python, and which of them is the best."""

import functools
from collections.abc import Iterable

from packaging import tags
from packaging.utils import parse_wheel_filename

from tfmatrix.util import versions

GLIBC_MINOR = 31
"""Locks take wheels for glibc up to 2.31, so that one lock installs on every supported base."""
PLATFORMS = (
    *(f"manylinux_2_{number}_x86_64" for number in range(GLIBC_MINOR, 4, -1)),
    "manylinux2014_x86_64",
    "manylinux2010_x86_64",
    "manylinux1_x86_64",
    "linux_x86_64",
)
"""The best comes first."""


def tags_of(filename: str) -> frozenset[tags.Tag]:
    _name, _version, _build, wheel_tags = parse_wheel_filename(filename)
    return wheel_tags


def suits_platform(wheel_tags: Iterable[tags.Tag]) -> bool:
    return any(tag.platform == "any" or tag.platform in PLATFORMS for tag in wheel_tags)


def best_wheel(filenames: Iterable[str], python: str) -> str | None:
    """The wheel that suits this Python best, or None if none installs on it. The first wins a tie."""
    ranks = {}
    for filename in filenames:
        rank = wheel_rank(filename, python)
        if rank is not None:
            ranks[filename] = rank
    return min(ranks, key=lambda filename: ranks[filename], default=None)


@functools.lru_cache(maxsize=65536)
def wheel_rank(filename: str, python: str) -> int | None:
    """A lower rank is better. None means that the wheel does not install on this Python."""
    ranks = _tag_ranks(python)
    supported = [ranks[tag] for tag in tags_of(filename) if tag in ranks]
    return min(supported, default=None)


@functools.cache
def _tag_ranks(python: str) -> dict[tags.Tag, int]:
    number = versions.parse(python).release[:2]
    interpreter = f"cp{number[0]}{number[1]}"
    abi = interpreter
    if number < (3, 8):
        abi += "m"
    if number < (3, 3):
        abi += "u"  # conda-forge's Python 2 has wide characters, as Linux distributions' had.
    compiled = tags.cpython_tags(number, [abi], PLATFORMS)
    pure = tags.compatible_tags(number, interpreter, PLATFORMS)
    return {tag: rank for rank, tag in enumerate([*compiled, *pure])}
