"""Commands that a report suggests."""

import shlex
from collections.abc import Mapping, Sequence

from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.grid import Result
from tfmatrix.model.selectors import is_package

FLAGS = {"tensorflow": "--tf", "as_of": "--as-of", "gpu": "--gpus"}
"""The flags that are not named after their axis."""
MERGED_AXES = ("host", "run")
"""Merging grids adds these axes, so no flag sets them."""


def axis_flags(axes: Mapping[str, Sequence[str]]) -> list[str]:
    """The words of a command line that ask for these values."""
    words = []
    for key, values in axes.items():
        if key not in MERGED_AXES:
            words += _flag(key, values)
    return words


def _flag(key: str, values: Sequence[str]) -> list[str]:
    escaped = [value.replace(",", "\\,") for value in values]
    joined = ",".join(escaped)
    group = group_of(key)
    if group:
        return [f"--{group}", f"{group.name_in(key)}={joined}"]
    if is_package(key):
        return ["--with", f"{key}={joined}"]
    return [FLAGS.get(key, f"--{key}"), joined]


def rerun_command(result: Result, source: str) -> str:
    """`source` names the run, unless the result comes from a merged grid and so names its own."""
    run = result.run or source
    cell = result.cell or result.id
    return shlex.join(["tfmatrix", "rerun", run, "--only", cell])
