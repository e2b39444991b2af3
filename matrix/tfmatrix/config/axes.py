"""Axes as users write them, in flags, settings and matrix files."""

import os
import re
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement

from tfmatrix.model.axis_groups import AxisGroup, group_of
from tfmatrix.model.matrix import Axes
from tfmatrix.model.packages import is_tensorflow
from tfmatrix.model.selectors import ALIASES, FILE_KEY, FIXED_AXES, READY_MADE_AXES, TEXT_AXES, is_versioned
from tfmatrix.model.switches import SWITCH_AXIS, switches_of
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError, suggest
from tfmatrix.util.files import user_path
from tfmatrix.util.nesting import parse_requirement

PACKAGE_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
PACKAGE_AXIS = re.compile(rf"\s*(?P<name>{PACKAGE_NAME})\s*=(?!=)(?P<values>.*)")
UNESCAPED_COMMA = re.compile(r"(?<!\\),")
SETTING = re.compile(r"\s*[\w.-]+\s*=|(latest|nightly)(:|$)")
ENVIRONMENT_SUFFIXES = (".txt", ".yml", ".yaml", ".lock", ".toml")
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")
DEVICES = ("cpu", "gpu")
DATES_IN_WORDS = ("release", "today")


def split(text: str) -> tuple[str, ...]:
    r"""Split at commas. `\,` is a comma inside a value."""
    values = UNESCAPED_COMMA.split(text)
    return tuple(value.strip().replace("\\,", ",") for value in values)


def split_each(texts: Iterable[str]) -> tuple[str, ...]:
    values: list[str] = []
    for text in texts:
        values += split(text)
    return tuple(values)


def parse_with(text: str) -> tuple[Axes, tuple[str, ...]]:
    """One `--with`: an axis if it has a single `=`, otherwise a plain requirement."""
    axis = PACKAGE_AXIS.fullmatch(text)
    if not axis:
        return {}, (requirement(text),)
    key = _package_key(axis["name"])
    values = axis_values(key, split(axis["values"]))
    return {key: values}, ()


def parse_assignment(group: str, text: str) -> Axes:
    """One `--env` or `--param`."""
    name, equals, values = text.partition("=")
    if not equals:
        raise UserError(f"{text!r} has no value.", f"Write {text}=VALUE, with commas between several values.")
    name = name.strip().removeprefix("--")
    key = axis_key(AxisGroup(group).key(name))
    return {key: axis_values(key, split(values))}


def parse_settings(texts: Iterable[str]) -> dict[str, str]:
    """`KEY=VALUE` words, in which a bare version means TensorFlow."""
    settings = {}
    for text in texts:
        written, equals, value = text.partition("=")
        if equals:
            key = axis_key(written.strip(), bare_packages=True)
            value = value.removeprefix("=")  # It may be written as a pin, like numpy==1.26.
        else:
            key = "tensorflow"
            value = text
        settings[key] = axis_values(key, [value])[0]
    return settings


def parse_end(texts: Iterable[str]) -> dict[str, str]:
    """An end of a search: settings, of which one may be the path of an environment's file."""
    words = list(texts)
    files = [word for word in words if _names_a_file(word)]
    settings = parse_settings(word for word in words if word not in files)
    if not files:
        return settings
    if len(files) > 1 or any(key in settings for key in READY_MADE_AXES):
        raise UserError("An end is one environment.", "Name one file, interpreter or image.")
    (file,) = files
    if not user_path(file).is_file():
        raise UserError(f"There is no file {file}.", "Name a list of packages, an environment.yml or a lock.")
    return {FILE_KEY: file} | settings


def _names_a_file(word: str) -> bool:
    if SETTING.match(word) or versions.try_parse(word):
        return False
    return "/" in word or word.lower().endswith(ENVIRONMENT_SUFFIXES) or os.path.isfile(word)


def requirement(text: str) -> str:
    try:
        parsed = parse_requirement(text.strip())
    except InvalidRequirement:
        fix = "Write one package at a time: pandas, 'scipy>=1.5,<1.8', or numpy=1.26,2.0 for an axis."
        raise UserError(f"{text!r} is not a requirement.", fix) from None
    _refuse_tensorflow(parsed.name)
    return str(parsed)


def axis_key(written: str, bare_packages: bool = False) -> str:
    """The key in a cell's `axes` for a key as written, such as `numpy` for `with.numpy`."""
    key = ALIASES.get(written, written)
    if key in FIXED_AXES:
        return key
    if AxisGroup.VARIABLE.holds(key):
        _check_variable_name(AxisGroup.VARIABLE.name_in(key))
        return key
    if AxisGroup.PARAMETER.holds(key):
        _check_parameter_name(AxisGroup.PARAMETER.name_in(key))
        return key
    if key.startswith("with."):
        return _package_key(key.removeprefix("with."))
    if bare_packages and re.fullmatch(PACKAGE_NAME, key):
        return _package_key(key)
    all_axes = f"Axes are {', '.join(FIXED_AXES)}, with.PACKAGE, env.NAME and param.NAME."
    raise UserError(f"Unknown axis {written}.", suggest(written, FIXED_AXES, all_axes))


def _check_variable_name(name: str) -> None:
    if name in GPU_VARIABLES:
        raise UserError(f"tfmatrix sets {name} for each cell.", "Use --device and --gpus instead.")
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise UserError(f"{name!r} is not a variable's name.", "Write it like TF_ENABLE_ONEDNN_OPTS=0,1.")


def _check_parameter_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UserError(f"{name!r} is not a parameter's name.", "Write it like batch=16,32.")


def _package_key(name: str) -> str:
    if not re.fullmatch(PACKAGE_NAME, name):
        raise UserError(f"{name!r} is not a package's name.", "Write it like numpy=1.26,2.0.")
    _refuse_tensorflow(name)
    if name in FIXED_AXES or name in TEXT_AXES:
        raise UserError(f"{name} is an axis of its own, not a package.", f"Use --{name}.")
    return name


def _refuse_tensorflow(name: str) -> None:
    if is_tensorflow(name):
        raise UserError(f"{name} would replace the TensorFlow under test.", "Choose its version with --tf.")


def axis_values(key: str, values: Iterable[str]) -> tuple[str, ...]:
    """Check each value's form. Whether a version exists is the planner's question."""
    tidy = _tidied(key, values)
    if not tidy:
        raise UserError(f"{key} has no values.", "Give at least one, or leave the axis out.")
    for value in tidy:
        _check_value(key, value)
    return tidy


def _tidied(key: str, values: Iterable[str]) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(values))
    if group_of(key):
        return distinct  # A variable or a parameter reaches the script as it was written, even if it is empty.
    stripped = tuple(value.strip() for value in distinct if value.strip())
    if is_versioned(key) or key in ("device", "as_of"):
        return tuple(value.lower() for value in stripped)
    return stripped


def _check_value(key: str, value: str) -> None:
    if "\0" in value:
        raise UserError(f"A value of {key} holds a NUL character.", "Remove it.")
    if key == "device":
        _check_device(value)
    elif key == SWITCH_AXIS:
        switches_of({key: value})
    elif key == "as_of":
        _check_date(value)
    elif key == "tensorflow":
        _check_tensorflow(value)
    elif is_versioned(key):
        _check_versions(key, value)


def _check_device(value: str) -> None:
    if value not in DEVICES:
        raise UserError(f"Unknown device {value}.", suggest(value, DEVICES))


def _check_date(value: str) -> None:
    if value in DATES_IN_WORDS:
        return
    try:
        versions.parse_date(value)
    except UserError as error:
        fix = suggest(value, DATES_IN_WORDS, "Write release, today or a date like 2020-10-01.")
        raise UserError(error.problem, fix) from None


def _check_tensorflow(expression: str) -> None:
    if expression == "nightly":
        return
    if expression.startswith("nightly:"):
        versions.parse_date(expression.removeprefix("nightly:"))
        return
    for version in _versions_in(expression):
        versions.parse(version)


def _check_versions(key: str, expression: str) -> None:
    for version in _versions_in(expression):
        if versions.try_parse(version) is None:
            raise UserError(f"{version!r} is not a version of {key}.", "Write one number, like 1.26 or 12.5.")


def _versions_in(expression: str) -> list[str]:
    """A single version, or the ends of a range that are not left open."""
    ends = expression.split("..", 1)
    return [end for end in ends if end.strip() not in ("", "latest")]
