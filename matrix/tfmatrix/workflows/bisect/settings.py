"""Settings name one cell of a bisection, with one value for each axis that the bisection moves."""

from collections.abc import Iterable

from tfmatrix.model.selectors import is_versioned

Settings = dict[str, str]
UNSET = "(unset)"
"""The value of an axis at an end that does not have it."""


def with_value(base: Settings, key: str, value: str) -> Settings:
    return without_unset(base | {key: value})


def without_unset(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value != UNSET}


def spelled(settings: Settings, keys: Iterable[str]) -> str:
    """These keys as an end is written, such as `tensorflow=2.15.1 env.A=1`."""
    return " ".join(f"{key}={settings.get(key, UNSET)}" for key in keys)


def is_ordered(key: str) -> bool:
    """Whether the axis has earlier and later values."""
    return is_versioned(key) or key == "as_of"
