"""The values that the good cell leaves for the bad one, and the report on each."""

import hashlib
import os
import shutil
import sys
from typing import Any, Hashable, Optional

from tfmatrix_probe import events
from tfmatrix_probe.tracing import window

MOST_BYTES = 4 * 2**30
LEAST_FREE_BYTES = 2**30
CUT = ".cut"
"""A file with this ending marks the first value that the good cell had no room for."""
MOST_REPORTS = 20000
UNLIKE = 1e6
"""The error between two values of different sizes, or of which only one is finite."""
NOTICEABLE = 1e-4


class _Spent:
    bytes = 0
    reports = 0


def side() -> str:
    return str(window.request()["side"])


def as_array(value: Any) -> Any:
    """None for what holds no plain numbers. NumPy cannot save bfloat16, so that comes as float32."""
    numpy = sys.modules["numpy"]
    if type(value).__name__ == "IndexedSlices":
        value = window.tensorflow().convert_to_tensor(value)
    dtype = getattr(getattr(value, "dtype", None), "name", str(getattr(value, "dtype", "")))
    if not dtype.startswith(("float", "bfloat", "int", "uint", "bool")):
        return None
    if type(value).__name__ == "EagerTensor":
        value = value._numpy()
    elif hasattr(value, "assign") and hasattr(value, "numpy"):
        value = value.numpy()
    if not isinstance(value, (numpy.ndarray, numpy.generic)) or not value.size:
        return None
    if dtype == "bfloat16":
        return numpy.asarray(value, "float32")
    return numpy.asarray(value)


def _path(key: Hashable) -> str:
    name = hashlib.sha1(repr((window.step(), key)).encode()).hexdigest()
    return os.path.join(events.job["exchange"], "%s.npy" % name)


def theirs(key: Hashable, ours: Any, same_as: Optional[Hashable] = None) -> Any:
    """The good cell saves its array, and the bad one gets that back. In any other case the result is None.

    `same_as` is the key under which this very array was met before, which saves writing it again.
    """
    numpy = sys.modules["numpy"]
    path = _path(key)
    if side() == "bad" and os.path.exists(path):
        found = numpy.load(path, allow_pickle=False)
        if found.size == ours.size:
            return found.reshape(ours.shape)
        return found
    if side() == "bad" and os.path.exists(path + CUT):
        window.leave()  # From here on it would go on with its own values, and each later one would seem a cause.
    if side() != "good" or os.path.exists(path):
        return None
    if same_as is not None and os.path.exists(_path(same_as)):
        os.symlink(os.path.basename(_path(same_as)), path)
    elif _has_room_for(ours.nbytes):
        _Spent.bytes += ours.nbytes
        numpy.save(path, ours, allow_pickle=False)
    else:
        events.tell_once("trace-limit", "bytes")
        open(path + CUT, "w").close()
        window.leave()
    return None


def _has_room_for(size: int) -> bool:
    free = shutil.disk_usage(events.job["exchange"]).free
    return _Spent.bytes + size <= MOST_BYTES and free - size >= LEAST_FREE_BYTES


def can_stand_in(their_array: Any, ours: Any) -> bool:
    return their_array is not None and their_array.shape == ours.shape


def size_of(array: Any) -> float:
    """The largest finite magnitude."""
    numpy = sys.modules["numpy"]
    largest = float(max(abs(float(array.max())), abs(float(array.min()))))
    if numpy.isfinite(largest):
        return largest
    finite = array[numpy.isfinite(array)]
    if not finite.size:
        return 0.0
    return size_of(finite)


def is_finite(array: Any) -> bool:
    return bool(sys.modules["numpy"].isfinite(array).all())


def error_between(ours: Any, their_array: Any, slack: Any = 0.0) -> Optional[float]:
    """The largest difference beyond `slack`, as a share of the largest of their values."""
    numpy = sys.modules["numpy"]
    if their_array is None:
        return None
    if their_array.shape != ours.shape:
        return UNLIKE
    with numpy.errstate(all="ignore"):
        differs = (ours != their_array) & ~((ours != ours) & (their_array != their_array))
        if not differs.any():
            return 0.0
        gaps = abs(ours.astype("float64") - their_array) - slack
        largest = float(gaps[differs].max())
    if not numpy.isfinite(largest):
        return UNLIKE
    return min(UNLIKE, max(0.0, largest) / max(size_of(their_array), 1e-30))


def report(stage: str, ours: Any, error: Optional[float], **facts: Any) -> None:
    if error is not None and error > NOTICEABLE and stage in ("input", "forward", "operation"):
        window.state.has_seen_a_difference = True
    _Spent.reports += 1
    if side() != "good" and _Spent.reports <= MOST_REPORTS:
        facts.update(step=window.step(), stage=stage, error=error, size=size_of(ours), finite=is_finite(ours))
        events.emit("traced", **facts)


def report_fused(**facts: Any) -> None:
    """The error is that of the compiled result, beside the plain one of the same cell."""
    window.state.has_seen_a_difference = True
    events.emit("traced", step=window.step(), stage="fused", **facts)
