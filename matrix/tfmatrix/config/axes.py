"""Axes as users write them, in flags, settings and matrix files."""

import re
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement

from tfmatrix.model.matrix import Axes
from tfmatrix.model.packages import is_tensorflow
from tfmatrix.model.selectors import ALIASES, FIXED_AXES, TEXT_AXES, is_versioned
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError, suggest

PACKAGE_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")


def split(text: str) -> tuple[str, ...]:
    r"""Split at commas. `\,` is a comma inside a value."""
    return tuple(value.strip().replace("\\,", ",") for value in re.split(r"(?<!\\),", text))


def axis_key(written: str, bare_packages: bool = False) -> str:
    """The key in a cell's `axes` for a key as written, such as `numpy` for `with.numpy`."""
    key = ALIASES.get(written, written)
    group, dot, name = key.partition(".")
    if key in FIXED_AXES:
        return key
    if dot and group == "env":
        if name in GPU_VARIABLES:
            raise UserError(f"tfmatrix sets {name} for each cell.", "Use --device and --gpus instead.")
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise UserError(f"{name!r} is not a variable's name.", "Write it like TF_ENABLE_ONEDNN_OPTS=0,1.")
        return key
    if dot and group == "param":
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise UserError(f"{name!r} is not a parameter's name.", "Write it like batch=16,32.")
        return key
    if (dot and group == "with") or (bare_packages and re.fullmatch(PACKAGE_NAME, key)):
        return _package_key(name if dot and group == "with" else key)
    others = f"Axes are {', '.join(FIXED_AXES)}, with.PACKAGE, env.NAME and param.NAME."
    raise UserError(f"Unknown axis {written}.", suggest(written, FIXED_AXES, others))


def _package_key(name: str) -> str:
    if not re.fullmatch(PACKAGE_NAME, name):
        raise UserError(f"{name!r} is not a package's name.", "Write it like numpy=1.26,2.0.")
    refuse_tensorflow(name)
    if name in (*FIXED_AXES, *TEXT_AXES):
        raise UserError(f"{name} is an axis of its own, not a package.", f"Use --{name}.")
    return name


def refuse_tensorflow(name: str) -> None:
    if is_tensorflow(name):
        raise UserError(f"{name} would replace the TensorFlow under test.", "Choose its version with --tf.")


def axis_values(key: str, values: Iterable[str]) -> tuple[str, ...]:
    """Check each value's form. Whether a version exists is the planner's question."""
    found = tuple(dict.fromkeys(values))
    if not key.startswith(("env.", "param.")):
        found = tuple(value.strip() for value in found if value.strip())
    if is_versioned(key) or key in ("device", "as_of"):
        found = tuple(value.lower() for value in found)
    if not found:
        raise UserError(f"{key} has no values.", "Give at least one, or leave the axis out.")
    for value in found:
        if "\0" in value:
            raise UserError(f"A value of {key} holds a NUL character.", "Remove it.")
        if key == "device" and value not in ("cpu", "gpu"):
            raise UserError(f"Unknown device {value}.", suggest(value, ("cpu", "gpu")))
        if key == "as_of" and value not in ("release", "today"):
            try:
                versions.parse_date(value)
            except UserError as error:
                fix = suggest(value, ("release", "today"), "Write release, today or a date like 2020-10-01.")
                raise UserError(error.problem, fix) from None
        if key == "tensorflow" and value.partition(":")[0] == "nightly":
            if value != "nightly":
                versions.parse_date(value.partition(":")[2])
        elif is_versioned(key):
            for end in value.split("..", 1):
                if end.strip() not in ("", "latest"):
                    if key != "tensorflow" and versions.try_parse(end) is None:
                        raise UserError(f"{end!r} is not a version of {key}.", "Write one number, like 1.26 or 12.5.")
                    versions.parse(end)
    return found


def parse_with(text: str) -> tuple[Axes, tuple[str, ...]]:
    """One `--with`: an axis if it has a single `=`, otherwise a plain requirement."""
    if match := re.fullmatch(rf"\s*({PACKAGE_NAME})\s*=(?!=)(.*)", text):
        key = _package_key(match[1])
        return {key: axis_values(key, split(match[2]))}, ()
    return {}, (requirement(text),)


def requirement(text: str) -> str:
    try:
        parsed = Requirement(text.strip())
    except InvalidRequirement:
        fix = "Write one package at a time: pandas, 'scipy>=1.5,<1.8', or numpy=1.26,2.0 for an axis."
        raise UserError(f"{text!r} is not a requirement.", fix) from None
    refuse_tensorflow(parsed.name)
    return str(parsed)


def parse_assignment(group: str, text: str) -> Axes:
    """One `--env` or `--param`."""
    name, equals, values = text.partition("=")
    if not equals:
        raise UserError(f"{text!r} has no value.", f"Write {text}=VALUE, with commas between several values.")
    key = axis_key(f"{group}.{name.strip().removeprefix('--')}")
    return {key: axis_values(key, split(values))}


def parse_settings(texts: Iterable[str]) -> dict[str, str]:
    """`KEY=VALUE` words, in which a bare version means TensorFlow."""
    settings = {}
    for text in texts:
        written, equals, value = text.partition("=")
        key = axis_key(written.strip(), bare_packages=True) if equals else "tensorflow"
        settings[key] = axis_values(key, [value.removeprefix("=") if equals else text])[0]
    return settings
