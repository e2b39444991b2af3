"""The versions between the ends that are worth a look, for a bisection that found no boundary."""

from tfmatrix.model.matrix import Axes
from tfmatrix.util import versions
from tfmatrix.workflows.bisect.boundary import SEVERAL, Boundary
from tfmatrix.workflows.bisect.settings import is_ordered

ENOUGH_VALUES = 8
"""A longer line is thinned, since each of its values is an environment to build."""


def axes_to_scan(boundary: Boundary) -> Axes:
    """There are none if the axis has no order."""
    key = boundary.key
    if key == SEVERAL or not is_ordered(key):
        return {}
    axes: Axes = {name: (value,) for name, value in boundary.base.items()}
    good_end = boundary.line.values[0]
    # The good end is named by itself, since it may be the reference and a range of minors could leave it out.
    axes[key] = tuple(dict.fromkeys([good_end, *_values_to_scan(key, boundary.line.values)]))
    return axes


def _values_to_scan(key: str, values: list[str]) -> list[str]:
    ordered = sorted(values, key=versions.natural)
    oldest = ordered[0]
    newest = ordered[-1]
    if key == "as_of" or versions.nightly_date(newest):
        step = max(1, len(ordered) // ENOUGH_VALUES)
        days = [*ordered[::step], newest]
        return list(dict.fromkeys(days))
    if key in ("python", "cuda", "cudnn") or len(ordered) <= ENOUGH_VALUES:
        return [f"{oldest}..{newest}"]
    return [f"{versions.minor(oldest)}..{versions.minor(newest)}"]
