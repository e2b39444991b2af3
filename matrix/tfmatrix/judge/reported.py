"""The numbers that one attempt reported, for comparing with another's."""

import array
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
    """How many arrays of that name came before."""


@dataclass(frozen=True)
class Reported:
    timeline: Timeline
    folder: Path

    @property
    def arrays(self) -> dict[ArrayKey, ProbeEvent]:
        found = {}
        counts: Counter[str] = Counter()
        for event in self.timeline.all("array"):
            name = event["name"]
            found[ArrayKey(name, counts[name])] = event
            counts[name] += 1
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
