"""The numbers that one cell's script printed, beside another's."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfmatrix.judge.findings import fault
from tfmatrix.judge.leeway import Leeway
from tfmatrix.judge.printed import Printed, numbers_in
from tfmatrix.judge.reported import Controls, Reported, distance, size_of
from tfmatrix.judge.tolerance import Tolerance
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import ProbeEvent

LONGEST_QUOTE = 120


@dataclass(frozen=True)
class Pair:
    """One number, as the same call of the same line printed it in two cells."""

    event: ProbeEvent
    position: int
    ours: Printed
    theirs: Printed
    their_text: str
    scale: float
    """The size of the numbers with decimals that were printed with it."""

    @property
    def place(self) -> tuple[str, int]:
        return self.event["where"], self.position

    def is_apart(self, tolerance: Tolerance, share: float) -> bool:
        """Each number may also differ by `share` of its size."""
        last_place = max(self.ours.last_place, self.theirs.last_place)
        if not last_place and share > Leeway.WHOLE_NUMBERS_HOLD:
            return False
        size = size_of(self.theirs.value)
        bound = 0.0
        if last_place:
            bound = 1.01 * last_place + tolerance.atol + tolerance.rtol * size + share * max(size, self.scale)
        return distance(self.ours.value, self.theirs.value) > bound


def pairs(ours: Reported, theirs: Reported) -> Iterator[Pair]:
    """Two prints that hold different amounts of numbers are worded differently, so they are passed over."""
    their_prints = {(event["where"], event["call"]): event for event in theirs.timeline.all("printed")}
    for event in ours.timeline.all("printed"):
        twin = their_prints.get((event["where"], event["call"]))
        if twin is None:
            continue
        our_numbers = numbers_in(event["text"], event["source"])
        their_numbers = numbers_in(twin["text"], twin["source"])
        if len(our_numbers) != len(their_numbers):
            continue
        our_numbers, their_numbers = _in_one_order(our_numbers, their_numbers)
        scale = _scale(twin["text"], their_numbers)
        for position, (our_number, their_number) in enumerate(zip(our_numbers, their_numbers, strict=True)):
            yield Pair(event, position, our_number, their_number, twin["text"], scale)


def _in_one_order(ours: list[Printed], theirs: list[Printed]) -> tuple[list[Printed], list[Printed]]:
    """Releases give the metrics of a dictionary in different orders, so numbers go by their labels where they can."""
    by_label = operator.attrgetter("label")
    if sorted(map(by_label, ours)) != sorted(map(by_label, theirs)):
        return ours, theirs
    return sorted(ours, key=by_label), sorted(theirs, key=by_label)


def _scale(text: str, numbers: Sequence[Printed]) -> float:
    """The elements of an array share their rounding errors. Other numbers have nothing to do with each other."""
    sizes = [size_of(number.value) for number in numbers if number.last_place]
    if "[" not in text or not sizes:
        return 0
    return math.hypot(*sizes) / math.sqrt(len(sizes))


def first_mismatch(
    ours: Reported, theirs: Reported, controls: Controls, tolerance: Tolerance, leeway: Leeway, name: str
) -> Outcome | None:
    unsteady = _unsteady_places(controls, tolerance)
    for pair in pairs(ours, theirs):
        share = leeway.share_at(pair.event["t"])
        if pair.place not in unsteady and share < math.inf and pair.is_apart(tolerance, share):
            our_text = _quoted(pair.event["text"], pair.ours)
            their_text = _quoted(pair.their_text, pair.theirs)
            text = f"The script prints {our_text}, and {their_text} in {name}."
            return fault(Kind.MISMATCH, text, where=pair.event["where"])
    return None


def _unsteady_places(controls: Controls, tolerance: Tolerance) -> set[tuple[str, int]]:
    """A number that changes from run to run of one cell is a time or a matter of chance."""
    places = set()
    for run in controls.runs:
        places |= {pair.place for pair in pairs(run, controls.first) if pair.is_apart(tolerance, share=0)}
    return places


def _quoted(text: str, number: Printed) -> str:
    if len(text) > LONGEST_QUOTE:
        return number.text
    return '"' + " ".join(text.split()) + '"'
