"""For `reduce`: reports the values that a script's expressions have. `shrinking/recording.py` is the other end."""

import collections
import math
import os
import sys
from typing import Any, Dict, Iterable, Optional, Tuple

from tfmatrix_probe import events

LONGEST_LITERAL = 60
MOST_ITEMS = 8
MOST_FLOATS_WRITTEN_OUT = 3
"""A longer list of them is data, and is described as an array."""
DEEPEST = 3
MOST_LOOKS = 40
MOST_REPORTS = 2
MOST_SAVED_BYTES = 2**28
ROWS_OF_AN_UNKNOWN_BATCH = 4
Description = Dict[str, Any]


class Recorder:
    """`recorder[site, value]` gives the value back."""

    def __init__(self, saving: Iterable[int]) -> None:
        self._saving = set(saving)
        self._looks: "collections.Counter[int]" = collections.Counter()
        self._reports: Dict[int, Any] = collections.defaultdict(list)

    def __getitem__(self, seen: Tuple[int, Any]) -> Any:
        site, value = seen
        self._looks[site] += 1
        if site in self._saving or self._looks[site] <= MOST_LOOKS:
            self._look(site, value)
        return value

    @events.harmless("the values")
    def _look(self, site: int, value: Any) -> None:
        """A site that is saved keeps its last value, which is the one that a failure came with."""
        stem = "array-%d" % site if site in self._saving else ""
        description = _describe(value, stem, 0)
        reports = self._reports[site]
        if stem or (len(reports) < MOST_REPORTS and description not in reports):
            reports[:] = [*reports[-1:], description]
            events.emit("value", site=site, value=description)


def _describe(value: Any, stem: str, depth: int) -> Description:
    """With a `stem`, arrays are saved in files whose names begin with it."""
    if _is_plain(value, depth) and len(repr(value)) <= LONGEST_LITERAL:
        return {"literal": repr(value)}
    array = _as_an_array(value)
    if array is not None:
        return _describe_array(array, hasattr(value, "numpy"), stem)
    if depth >= DEEPEST:
        return {}
    if hasattr(type(value), "element_spec") and not stem:
        return {"container": "dataset", "items": {"0": _describe(value.element_spec, stem, depth)}}
    if type(value).__name__ == "TensorSpec":
        return _describe_spec(value)
    if type(value) not in (tuple, list, dict) or len(value) > MOST_ITEMS:
        return {}
    entries = list(value.items() if isinstance(value, dict) else enumerate(value))
    if not all(_is_plain(key, depth) for key, _ in entries):
        return {}
    items = {}
    for number, (key, item) in enumerate(entries):
        items[repr(key)] = _describe(item, stem and "%s-%d" % (stem, number), depth + 1)
    return {"container": type(value).__name__, "items": items}


def _is_plain(value: Any, depth: int) -> bool:
    if value is None or type(value) in (bool, int, str):
        return True
    if type(value) is float:
        return math.isfinite(value)
    if type(value) not in (tuple, list, dict) or len(value) > MOST_ITEMS or depth >= DEEPEST:
        return False
    if isinstance(value, dict):
        return all(_is_plain(part, depth + 1) for entry in value.items() for part in entry)
    floats = sum(type(item) is float for item in value)
    return floats <= MOST_FLOATS_WRITTEN_OUT and all(_is_plain(item, depth + 1) for item in value)


def _as_an_array(value: Any) -> Optional[Any]:
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return None
    if type(value) is numpy.ndarray:
        return value
    if type(value).__name__ == "EagerTensor" and value.dtype.is_numpy_compatible:
        return numpy.asarray(value.numpy())
    if type(value) is list and len(value) > MOST_FLOATS_WRITTEN_OUT and _holds_numbers_or_texts(value):
        return numpy.asarray(value)
    return None


def _holds_numbers_or_texts(rows: Any) -> bool:
    """Whether it is a list of them, or a list of equally long such lists."""
    if all(type(row) is list for row in rows):
        return len({len(row) for row in rows}) == 1 and all(map(_holds_numbers_or_texts, rows))
    return {type(item) for item in rows} in ({float}, {int}, {str}, {int, float})


def _describe_array(array: Any, is_tensor: bool, stem: str) -> Description:
    numpy = sys.modules["numpy"]
    facts = {"shape": array.shape, "dtype": array.dtype.name, "is_tensor": is_tensor}
    if array.dtype.kind in "USO" and array.size and isinstance(array.flat[0], (str, bytes)):
        facts["dtype"] = "str"
        array = numpy.array(array.tolist())
    elif array.dtype.kind not in "biuf":
        return {}
    else:
        finite = array[numpy.isfinite(array)]
        if finite.size:
            facts.update(low=float(finite.min()), high=float(finite.max()))
        facts["is_finite"] = finite.size == array.size
    if stem and array.nbytes <= MOST_SAVED_BYTES:
        facts["file"] = "%s.npy" % stem
        numpy.save(os.path.join(events.job["out"], facts["file"]), array)
    return {"array": facts}


def _describe_spec(spec: Any) -> Description:
    if spec.shape.rank is None:
        return {}
    shape = [ROWS_OF_AN_UNKNOWN_BATCH if length is None else length for length in spec.shape.as_list()]
    return {"array": {"shape": shape, "dtype": spec.dtype.name.replace("string", "str")}}
