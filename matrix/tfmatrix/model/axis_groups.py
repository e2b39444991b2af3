"""The axes whose key has a prefix: `env.NAME` for a variable, and `param.NAME` for a script's parameter.

No other module takes such a key apart or puts one together.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import TypeVar

T = TypeVar("T")


class AxisGroup(StrEnum):
    """Each is equal to its prefix, which is also the name of its flag."""

    VARIABLE = "env"
    PARAMETER = "param"

    def key(self, name: str) -> str:
        """`env.SEED` for `SEED`."""
        return f"{self}.{name}"

    def holds(self, key: str) -> bool:
        return key.startswith(self.key(""))

    def name_in(self, key: str) -> str:
        """`SEED` for `env.SEED`."""
        return key.removeprefix(self.key(""))

    def among(self, axes: Mapping[str, T]) -> dict[str, T]:
        """The axes of this group, under their keys."""
        return {key: value for key, value in axes.items() if self.holds(key)}

    def by_name(self, axes: Mapping[str, T]) -> dict[str, T]:
        """The axes of this group, under their names without the prefix."""
        return {self.name_in(key): value for key, value in self.among(axes).items()}


def group_of(key: str) -> AxisGroup | None:
    """None for an axis that belongs to the environment, such as `python` or a package."""
    for group in AxisGroup:
        if group.holds(key):
            return group
    return None
