"""Choosing cells by their axes, for `exclude`, `known` and `--reference`."""

import fnmatch
from collections.abc import Mapping

from packaging.utils import canonicalize_name

from tfmatrix.model.matrix import Axes
from tfmatrix.util import versions

ALIASES = {"tf": "tensorflow", "as-of": "as_of"}
TEXT_AXES = ("scenario", "device", "gpu", "as_of", "image", "interpreter", "host", "run")
FIXED_AXES = ("tensorflow", "python", "device", "gpu", "cuda", "cudnn", "as_of", "image", "interpreter")
"""In the order in which reports show them. Any other key is a package, `env.NAME` or `param.NAME`."""


def is_versioned(key: str) -> bool:
    return key not in TEXT_AXES and not key.startswith(("env.", "param."))


def is_package(key: str) -> bool:
    return is_versioned(key) and key not in FIXED_AXES


def axis_order(key: str) -> int:
    """Packages, variables and parameters rank equal among themselves, and so keep the order that the user gave."""
    return FIXED_AXES.index(key) if key in FIXED_AXES else len(FIXED_AXES) + (not is_package(key))


def selects(where: Axes, scenario: str, axes: Mapping[str, str], asked: Mapping[str, str]) -> bool:
    values = {"scenario": scenario} | {canonicalize_name(k) if is_package(k) else k: v for k, v in axes.items()}
    return all(
        any(
            _accepts(key, word, values.get(canonicalize_name(key) if is_package(key) else key), asked) for word in words
        )
        for key, words in where.items()
    )


def _accepts(key: str, word: str, value: str | None, asked: Mapping[str, str]) -> bool:
    if value is None:
        return False
    if word in (value, asked.get(key)):
        return True
    if is_versioned(key):
        return versions.matches(word, value)
    if key == "scenario":
        name = word.removeprefix("./")
        names = (name, name.rpartition("/")[2], name.rpartition("/")[2].removesuffix(".py").removesuffix(".ipynb"))
        return any(fnmatch.fnmatchcase(shown, each) for each in names for shown in (value, value.partition("::")[0]))
    return key == "gpu" and word.lower() in value.lower()
