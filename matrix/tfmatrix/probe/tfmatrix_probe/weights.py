"""Looks at a loop's weights now and then: whether they are finite, whether they change, and how large they are."""

import math
import sys
import time
import zlib
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Optional, Set

from tfmatrix_probe import events, kernels, steps, tensors

BUDGET = 50
"""After a look, this many times its length passes before the next, so that looking takes 2% of the time."""
QUICK_LOOK = 0.02
LOOKS_AT_A_BAD_LOSS = 4


class Weight(NamedTuple):
    name: str
    value: Any
    learns: bool
    """False for what changes without learning, such as moving statistics."""


Reader = Callable[[], Optional[Iterable[Weight]]]


def eager(learning: List[Any], others: List[Any]) -> Iterable[Weight]:
    """The weights are read one at a time, so that a large model is never copied whole."""
    for variables, learns in (learning, True), (others, False):
        for variable in variables:
            if hasattr(variable, "numpy"):
                yield Weight(tensors.name_of(variable), variable.numpy(), learns)


def in_session(session: Any, learning: List[Any], others: List[Any]) -> Optional[List[Weight]]:
    """None if there are none, or some are not initialised yet."""
    variables = learning + others
    if session is None or session._closed or not variables:
        return None
    try:
        with steps.Covered(), kernels.Uncounted():
            values = session.run(variables)
    except sys.modules["tensorflow.python.framework.errors_impl"].OpError:
        return None
    found = []
    for index, variable in enumerate(variables):
        learns = index < len(learning)
        found.append(Weight(variable.name, values[index], learns))
    return found


class _Digests:
    """Checksums of the weights at one look: one for each that learns, and one for all the others together."""

    def __init__(self) -> None:
        self.names: List[str] = []
        self.of_learning: List[int] = []
        self.of_others = 0

    def add(self, weight: Weight, array: Any) -> None:
        if weight.learns:
            self.names.append(weight.name)
            self.of_learning.append(zlib.crc32(array.tobytes()))
        else:
            self.of_others = zlib.crc32(array.tobytes(), self.of_others)

    def changes_since(self, earlier: "_Digests") -> Dict[str, Any]:
        """This is empty if the two looks did not see the same number of weights."""
        if len(earlier.of_learning) != len(self.of_learning):
            return {}
        changed = []
        for name, now, before in zip(self.names, self.of_learning, earlier.of_learning):
            if now != before:
                changed.append(name)
        first_changed = ""
        if changed:
            first_changed = changed[0]
        return {
            "changed": len(changed),
            "first_changed": first_changed,
            "others_changed": self.of_others != earlier.of_others,
        }


class Watched:
    """The weights that one stream trains. `read` gives None when they are gone or cannot be read yet."""

    def __init__(self, stream: steps.Stream, read: Reader) -> None:
        self.stream = stream
        self.optimizer: Callable[[], Any] = lambda: None
        self._read = read
        self._digests: Optional[_Digests] = None
        self._infinite_by_design: Set[int] = set()
        self._looked_at_step = 0
        self._took = 0.0
        self._next_time = 0.0
        self._bad_losses = 0
        steps.final_checks.append(self.look)

    def look_if_due(self, loss: Optional[float] = None) -> None:
        """Besides the budget, a small model is read whenever its steps have doubled or its loss first goes bad."""
        is_bad = loss is not None and not math.isfinite(loss)
        if is_bad:
            self._bad_losses += 1
        is_newly_bad = is_bad and self._bad_losses <= LOOKS_AT_A_BAD_LOSS
        has_doubled = self.stream.count >= 2 * self._looked_at_step
        is_worth_an_extra_look = (has_doubled or is_newly_bad) and self._took < QUICK_LOOK
        if is_worth_an_extra_look or time.perf_counter() >= self._next_time:
            self.look()

    @events.harmless("the weights")
    def look(self) -> None:
        began = time.perf_counter()
        with kernels.Uncounted():
            weights = self._read()
            if weights is None:
                return
            seen = self._summarise(weights)
            rate = tensors.learning_rate(self.optimizer())
        events.emit("look", id=self.stream.id, n=self.stream.count, rate=rate, **seen)
        self._looked_at_step = self.stream.count
        self._took = time.perf_counter() - began
        self._next_time = time.perf_counter() + max(0.2, BUDGET * self._took)

    def _summarise(self, weights: Iterable[Weight]) -> Dict[str, Any]:
        numpy = sys.modules["numpy"]
        seen: Dict[str, Any] = {"largest": 0.0}
        digests = _Digests()
        for index, weight in enumerate(weights):
            array = numpy.asarray(weight.value)
            digests.add(weight, array)
            if array.dtype.kind not in "fc" or not array.size:
                continue
            largest = float(numpy.abs(array).max())
            if math.isfinite(largest):
                if weight.learns:
                    seen["largest"] = max(seen["largest"], largest)
            elif not self._is_infinite_by_design(index, weight, largest):
                count = int((~numpy.isfinite(array)).sum())
                seen.setdefault("bad", {"name": weight.name, "count": count, "size": int(array.size)})
        seen["variables"] = len(digests.of_learning)
        if self._digests is not None:
            seen.update(digests.changes_since(self._digests))
        self._digests = digests
        return seen

    def _is_infinite_by_design(self, index: int, weight: Weight, largest: float) -> bool:
        """A weight that does not learn may be infinite from the start, as a mask or a running minimum is."""
        if math.isnan(largest):
            return False
        if not weight.learns and not self.stream.count:
            self._infinite_by_design.add(index)
        return index in self._infinite_by_design
