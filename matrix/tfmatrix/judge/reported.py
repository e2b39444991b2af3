"""The numbers that one attempt reported, for comparing with another's."""

import array
import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tfmatrix.model.timeline import ProbeEvent, Timeline
from tfmatrix.util.files import is_plain_file


class ArrayKey(NamedTuple):
    name: str
    repeat: int
    """How many arrays of that name and place came before."""
    where: str = ""
    """The script's line that the probe took it from. It is empty for an array that the script reported."""


@dataclass(frozen=True)
class Reported:
    timeline: Timeline
    folder: Path

    @functools.cached_property
    def arrays(self) -> dict[ArrayKey, ProbeEvent]:
        found = {}
        counts: Counter[tuple[str, str]] = Counter()
        for event in self.timeline.all("array"):
            name = event["name"]
            where = event.get("where", "")
            found[ArrayKey(name, counts[name, where], where)] = event
            counts[name, where] += 1
        return found

    def values(self, event: ProbeEvent) -> Sequence[float]:
        """The elements of one of `arrays`, as far as its file holds them."""
        values = array.array("d")
        path = self.folder / Path(event["file"]).name
        if is_plain_file(path):
            data = path.read_bytes()
            whole_values = len(data) // values.itemsize
            values.frombytes(data[: whole_values * values.itemsize])
        return values


@dataclass(frozen=True)
class Controls:
    """Further runs of one cell under other seeds. How far they lie from its first run is what chance can do."""

    first: Reported
    runs: Sequence[Reported] = ()


def distance(ours: float, theirs: float) -> float:
    """Two NaNs, or two equal infinities, agree. Such a value is infinitely far from any other."""
    if ours == theirs:
        return 0
    if math.isnan(ours) and math.isnan(theirs):
        return 0
    difference = ours - theirs
    if not math.isfinite(difference):
        return math.inf
    return abs(difference)


def size_of(value: float) -> float:
    if math.isfinite(value):
        return abs(value)
    return 0
