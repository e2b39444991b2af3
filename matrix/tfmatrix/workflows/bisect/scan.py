"""The `run` command that shows the versions between the ends, for a bisection that found no boundary."""

import shlex

from tfmatrix.report.commands import axis_flags
from tfmatrix.util import versions
from tfmatrix.workflows.bisect.boundary import SEVERAL, Boundary
from tfmatrix.workflows.bisect.settings import is_ordered

BISECT_FLAGS_WITH_A_VALUE = ("--good", "--bad", "--match", "--confidence")
BISECT_SWITCHES = ("--any-failure", "--no-blame")
ENOUGH_VALUES = 8
"""A longer line is thinned, since each of its values is an environment to build."""


def scan_command(boundary: Boundary, command: str) -> str:
    """`command` is the bisection's own. The result is empty if the axis has no order."""
    key = boundary.key
    if key == SEVERAL or not is_ordered(key):
        return ""
    words = shlex.split(command)[2:]
    script_arguments = []
    if "--" in words:
        cut = words.index("--")
        script_arguments = words[cut:]
        words = words[:cut]
    axes = {name: [value] for name, value in boundary.base.items()}
    axes[key] = _values_to_scan(key, boundary.line.values)
    return shlex.join(["tfmatrix", "run", *_without_bisect_flags(words), *axis_flags(axes), *script_arguments])


def _without_bisect_flags(words: list[str]) -> list[str]:
    kept = []
    is_a_flags_value = False
    for word in words:
        flag, equals, _ = word.partition("=")
        if is_a_flags_value:
            is_a_flags_value = False
        elif flag in BISECT_FLAGS_WITH_A_VALUE:
            is_a_flags_value = not equals
        elif flag not in BISECT_SWITCHES:
            kept.append(word)
    return kept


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
