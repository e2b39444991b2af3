"""Commands that a report suggests."""

import shlex
from collections.abc import Mapping, Sequence

from tfmatrix.model.grid import Result
from tfmatrix.model.selectors import is_package

FLAGS = {"tensorflow": "--tf", "as_of": "--as-of", "gpu": "--gpus"}


def axis_flags(axes: Mapping[str, Sequence[str]]) -> list[str]:
    words = []
    for key, values in axes.items():
        joined = ",".join(value.replace(",", "\\,") for value in values)
        group, dot, name = key.partition(".")
        if dot and group in ("env", "param"):
            words += [f"--{group}", f"{name}={joined}"]
        elif is_package(key):
            words += ["--with", f"{key}={joined}"]
        elif key not in ("host", "run"):
            words += [FLAGS.get(key, f"--{key}"), joined]
    return words


def rerun_command(result: Result, source: str) -> str:
    return shlex.join(["tfmatrix", "rerun", result.run or source, "--only", result.cell or result.id])
