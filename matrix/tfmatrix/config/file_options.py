"""Options as a matrix file or a Python caller gives them: by key, with a value of any type."""

import typing
from pathlib import Path
from typing import Any, Literal

import msgspec

from tfmatrix.backends import table as backend_table
from tfmatrix.config.options import anchored, check_option
from tfmatrix.config.toml_file import WrittenFloat, as_words
from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.matrix import Options
from tfmatrix.model.selectors import ALIASES, FIXED_AXES
from tfmatrix.util.errors import UserError, suggest

OPTION_TYPES = typing.get_type_hints(Options, include_extras=True)
OPTION_TYPES["backend"] = Literal[tuple(backend_table.choices())]
SPELLINGS = {"for": "for_seconds"}
SECTIONS = ("format", "name", "scenarios", "axes", "exclude", "include", "known", "slurm")
"""The keys at the top of a matrix file that are not options."""


def read_option(written: str, value: Any, folder: Path) -> tuple[str, Any]:
    """An option's name and checked value, from a key and value as a matrix file has them."""
    key = _option_key(written)
    value = _converted(written, value, OPTION_TYPES[key])
    value = anchored(key, value, folder)
    return key, check_option(key, value)


def _option_key(written: str) -> str:
    key = SPELLINGS.get(written, written.replace("-", "_"))
    if key in OPTION_TYPES:
        return key
    if ALIASES.get(key, key) in (*FIXED_AXES, "with", *AxisGroup):
        raise UserError(f"{written} is an axis.", "Move it under [axes].")
    known_keys = (*SECTIONS, *SPELLINGS, *OPTION_TYPES)
    raise UserError(f"Unknown key {written}.", suggest(key, known_keys, "docs/reference.md lists the keys."))


def _converted(written: str, value: Any, shape: Any) -> Any:
    choices = _choices(shape)
    if typing.get_origin(shape) is tuple:
        value = as_words(value)
        _check_choices(written, value, choices)
    elif isinstance(value, WrittenFloat):
        value = float(value)
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        fix = "docs/reference.md gives each key's type."
        if choices:
            fix = f"Choose from: {', '.join(choices)}."
        raise UserError(f"{written} = {value!r} is not allowed: {error}.", fix) from None


def _choices(shape: Any) -> tuple[str, ...]:
    """The words that a value, or each value of a list, may be. There are none if it may be any."""
    if typing.get_origin(shape) is tuple:
        shape = typing.get_args(shape)[0]
    if typing.get_origin(shape) is Literal:
        return typing.get_args(shape)
    return ()


def _check_choices(written: str, words: tuple[str, ...], choices: tuple[str, ...]) -> None:
    for word in words:
        if choices and word not in choices:
            raise UserError(f"{word} is not allowed in {written}.", suggest(word, choices))
