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
    """One at a time, so that a large model is never copied whole."""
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
    pairs = enumerate(zip(variables, values))
    return [Weight(variable.name, value, index < len(learning)) for index, (variable, value) in pairs]


class Watched:
    """The weights that one stream trains. `read` gives None when they are gone or cannot be read yet."""

    def __init__(self, stream: steps.Stream, read: Reader) -> None:
        self.stream = stream
        self.optimizer: Callable[[], Any] = lambda: None
        self._read = read
        self._digests: Optional[List[int]] = None
        self._digest_of_others = 0
        self._infinite_by_design: Set[int] = set()
        self._looked_at_step = 0
        self._took = 0.0
        self._next_time = 0.0
        self._bad_losses = 0
        steps.final_checks.append(self.look)

    def look_if_due(self, loss: Optional[float] = None) -> None:
        """Besides the budget, a small model is read whenever its steps have doubled or its loss first goes bad."""
        is_bad = loss is not None and not math.isfinite(loss)
        self._bad_losses += is_bad
        has_doubled = self.stream.count >= 2 * self._looked_at_step
        is_telling = has_doubled or (is_bad and self._bad_losses <= LOOKS_AT_A_BAD_LOSS)
        if time.perf_counter() >= self._next_time or (is_telling and self._took < QUICK_LOOK):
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
        names, digests = [], []
        digest_of_others = 0
        for index, weight in enumerate(weights):
            array = numpy.asarray(weight.value)
            if weight.learns:
                names.append(weight.name)
                digests.append(zlib.crc32(array.tobytes()))
            else:
                digest_of_others = zlib.crc32(array.tobytes(), digest_of_others)
            if array.dtype.kind not in "fc" or not array.size:
                continue
            largest = float(numpy.abs(array).max())
            if math.isinf(largest) and not weight.learns and not self.stream.count:
                self._infinite_by_design.add(index)  # such as a mask, or a running minimum
            if math.isfinite(largest):
                seen["largest"] = max(seen["largest"], largest if weight.learns else 0.0)
            elif math.isnan(largest) or index not in self._infinite_by_design:
                count = int((~numpy.isfinite(array)).sum())
                seen.setdefault("bad", {"name": weight.name, "count": count, "size": int(array.size)})
        seen["variables"] = len(digests)
        if self._digests is not None and len(self._digests) == len(digests):
            changed = [name for name, now, before in zip(names, digests, self._digests) if now != before]
            seen["changed"] = len(changed)
            seen["first_changed"] = changed[0] if changed else ""
            seen["others_changed"] = digest_of_others != self._digest_of_others
        self._digests, self._digest_of_others = digests, digest_of_others
        return seen
