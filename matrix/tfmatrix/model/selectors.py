"""What each axis is, and choosing cells by their axes for `exclude`, `known` and `--reference`."""

import fnmatch
from collections.abc import Mapping

from packaging.utils import canonicalize_name

from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.crossload import SAVED_BY
from tfmatrix.model.matrix import Axes
from tfmatrix.util import versions

ALIASES = {"tf": "tensorflow", "as-of": "as_of"}
TEXT_AXES = ("scenario", "device", "gpu", "as_of", "image", "interpreter", "host", "run", SAVED_BY)
FIXED_AXES = ("tensorflow", "python", "device", "gpu", "cuda", "cudnn", "as_of", "image", "interpreter")
"""In the order in which reports show them. Any other key is a package, `env.NAME` or `param.NAME`."""
READY_MADE_AXES = ("image", "interpreter")
"""Each names an environment that is used as it is."""
FILE_KEY = "(file)"
"""In an end of a search, this key holds the path of an environment's file. No cell has it."""


def is_versioned(key: str) -> bool:
    return key not in (*TEXT_AXES, FILE_KEY) and group_of(key) is None


def is_package(key: str) -> bool:
    return is_versioned(key) and key not in FIXED_AXES


def needs_a_build(key: str) -> bool:
    """Whether the axis applies only to an environment that tfmatrix builds."""
    return key in ("tensorflow", "python", "cuda", "cudnn", "as_of") or is_package(key)


def axis_order(key: str) -> int:
    """Packages, variables and parameters rank equal among themselves, and so keep the order that the user gave."""
    if key in FIXED_AXES:
        return FIXED_AXES.index(key)
    if is_package(key):
        return len(FIXED_AXES)
    return len(FIXED_AXES) + 1


def selects(where: Axes, scenario: str, axes: Mapping[str, str], asked: Mapping[str, str]) -> bool:
    """Whether a cell has one of the words of `where` on each axis that `where` names."""
    values = {"scenario": scenario}
    for key, value in axes.items():
        values[_canonical(key)] = value
    for key, words in where.items():
        own_value = values.get(_canonical(key))
        if own_value is None:
            return False
        if not any(_names_value(key, word, own_value, asked) for word in words):
            return False
    return True


def _canonical(key: str) -> str:
    if is_package(key):
        return canonicalize_name(key)
    return key


def _names_value(key: str, word: str, value: str, asked: Mapping[str, str]) -> bool:
    if word in (value, asked.get(key)):
        return True
    if is_versioned(key):
        return versions.matches(word, value)
    if key == "scenario":
        return _names_scenario(word, value)
    if key == "gpu":
        return word.lower() in value.lower()
    return False


def _names_scenario(word: str, scenario: str) -> bool:
    """The word may be a pattern or a path. One that names a file of tests names each test in it."""
    path = word.removeprefix("./")
    _, _, file_name = path.rpartition("/")
    stem = file_name.removesuffix(".py").removesuffix(".ipynb")
    test_file, _, _ = scenario.partition("::")
    for pattern in (path, file_name, stem):
        if fnmatch.fnmatchcase(scenario, pattern) or fnmatch.fnmatchcase(test_file, pattern):
            return True
    return False
