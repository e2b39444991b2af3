"""Checks on options that a type cannot express. Flags and matrix files both go through them."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfmatrix.config import axes
from tfmatrix.model.mounts import parse_mount
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import user_path

LEAST_MEMORY = 32 * 2**20
LONGEST_PATTERN = 10_000
DEBIAN_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]+(=[\w.+:~-]+)?")


def anchored(key: str, value: Any, folder: Path) -> Any:
    """Make the paths in an option absolute, starting from `folder`."""
    if key == "project":
        return str(_absolute(value, folder))
    if key == "requirements":
        return tuple(_anchored_requirements(text, folder) for text in value)
    if key == "cuda_from":
        return _anchored_cuda_source(value, folder)
    if key == "data":
        return tuple(str(parse_mount(text, folder)) for text in value)
    return value


def _absolute(text: str, folder: Path) -> Path:
    return user_path(text, folder).resolve()


def _anchored_requirements(text: str, folder: Path) -> str:
    path = _absolute(text, folder)
    if path.exists():
        return str(path)
    return text  # As for the script, a path may also be written as seen from inside the project.


def _anchored_cuda_source(text: str, folder: Path) -> str:
    path = _absolute(text, folder)
    if path.is_dir() or text.startswith(("/", ".", "~")):
        return str(path)
    return text  # It names an image.


def check_option(key: str, value: Any) -> Any:
    """The value as `Options` holds it."""
    _check_plain(value)
    if key in PARSERS:
        return PARSERS[key](value)
    if key in CHECKS:
        CHECKS[key](value)
    return value


def check_pattern(pattern: str) -> None:
    """Only `watch/matcher.py` may search with such a pattern, since it may never finish."""
    if len(pattern) > LONGEST_PATTERN:
        raise UserError(f"A pattern has more than {LONGEST_PATTERN:,} characters.", "Give a shorter one.")
    try:
        re.compile(pattern)
    except RecursionError:
        raise UserError("A pattern's brackets are nested too deeply.", "Give a simpler one.") from None
    except (re.error, OverflowError, ValueError) as error:
        fix = "Put a backslash before a bracket or other sign that is meant as text."
        raise UserError(f"{pattern!r} is not a regular expression: {error}.", fix) from None


def check_image(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w./:@-]*|[./][\w./-]*\.sif", name, re.ASCII):
        raise UserError(f"{name!r} is not an image's name.", "Write it like debian:bookworm-slim.")


def _check_plain(value: object) -> None:
    if isinstance(value, tuple):
        for each in value:
            _check_plain(each)
    if isinstance(value, float) and not math.isfinite(value):
        raise UserError(f"{value} is not a finite number.", "Give a plain number.")
    if isinstance(value, str) and "\0" in value:
        raise UserError("This holds a NUL character.", "Remove it.")


def _check_memory(size: str) -> None:
    if units.parse_size(size) < LEAST_MEMORY:
        raise UserError(f"{size} is too little memory to start Python.", "Give a unit, like 512M or 8G.")


def _check_patterns(patterns: tuple[str, ...]) -> None:
    for pattern in patterns:
        check_pattern(pattern)


def _check_dotted_name(name: str) -> None:
    if not re.fullmatch(r"\w+(\.\w+)*", name):
        raise UserError(f"{name!r} is not a module's name.", "Write it like package.train, without .py.")


def _check_folder(path: str) -> None:
    if path.startswith("/") and not Path(path).is_dir():
        raise UserError(f"There is no folder {path}.", "Check the path.")


def _check_folder_or_image(source: str) -> None:
    if source.startswith("/"):
        _check_folder(source)
    else:
        check_image(source)


def _parse_requirements(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(axes.requirement, texts))


def _parse_system_packages(texts: tuple[str, ...]) -> tuple[str, ...]:
    names = re.findall(r"[^,\s]+", " ".join(texts))
    for name in names:
        if not DEBIAN_PACKAGE.fullmatch(name):
            raise UserError(f"{name!r} is not a Debian package's name.", "Write it like g++ or libgl1.")
    return tuple(names)


CHECKS: dict[str, Callable[[Any], object]] = {
    "base_image": check_image,
    "cuda_from": _check_folder_or_image,
    "fail_if": _check_patterns,
    "loss": check_pattern,
    "memory": _check_memory,
    "module": _check_dotted_name,
    "project": _check_folder,
    "reference": axes.parse_settings,
}
"""For the options that are kept as they were written."""
PARSERS: dict[str, Callable[[tuple[str, ...]], tuple[str, ...]]] = {
    "gpus": axes.split_each,
    "requires": _parse_requirements,
    "system_packages": _parse_system_packages,
}
"""For the options that are kept in a standard form."""
