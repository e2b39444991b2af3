"""Checks on options that a type cannot express. Flags and matrix files both go through them."""

import math
import re
from pathlib import Path
from typing import Any

from tfmatrix.config import axes
from tfmatrix.model.mounts import parse_mount
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import user_path


def anchored(key: str, value: Any, folder: Path) -> Any:
    """Make the paths in an option absolute, starting from `folder`."""

    def absolute(text: str) -> str:
        return str(user_path(text, folder).resolve())

    if key == "project":
        return absolute(value)
    if key == "requirements":
        # As for the script, a path may also be written as seen from inside the project.
        return tuple(absolute(text) if Path(absolute(text)).exists() else text for text in value)
    if key == "cuda_from" and (Path(absolute(value)).is_dir() or value.startswith(("/", ".", "~"))):
        return absolute(value)
    if key == "data":
        return tuple(str(parse_mount(text, folder)) for text in value)
    return value


def check_option(key: str, value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise UserError(f"{value} is not a finite number.", "Give a plain number.")
    if any(isinstance(word, str) and "\0" in word for word in (value if isinstance(value, tuple) else (value,))):
        raise UserError("This holds a NUL character.", "Remove it.")
    if key == "memory" and units.parse_size(value) < 2**25:
        raise UserError(f"{value} is too little memory to start Python.", "Give a unit, like 512M or 8G.")
    if key == "requires":
        return tuple(map(axes.requirement, value))
    if key == "reference":
        axes.parse_settings(value)
    if key in ("loss", "fail_if"):
        for pattern in value if key == "fail_if" else (value,):
            check_pattern(pattern)
    if key == "system_packages":
        value = tuple(name for word in value for name in re.split(r"[,\s]+", word) if name)
        for name in value:
            if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+(=[\w.+:~-]+)?", name):
                raise UserError(f"{name!r} is not a Debian package's name.", "Write it like g++ or libgl1.")
    if key == "base_image" or (key == "cuda_from" and not value.startswith("/")):
        check_image(value)
    if key == "module" and not re.fullmatch(r"\w+(\.\w+)*", value):
        raise UserError(f"{value!r} is not a module's name.", "Write it like package.train, without .py.")
    if key in ("project", "cuda_from") and value.startswith("/") and not Path(value).is_dir():
        raise UserError(f"There is no folder {value}.", "Check the path.")
    if key == "gpus":
        return tuple(part for word in value for part in axes.split(word))
    return value


def check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        fix = "Put a backslash before a bracket or other sign that is meant as text."
        raise UserError(f"{pattern!r} is not a regular expression: {error}.", fix) from None


def check_image(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w./:@-]*", name, re.ASCII):
        raise UserError(f"{name!r} is not an image's name.", "Write it like debian:bookworm-slim.")
