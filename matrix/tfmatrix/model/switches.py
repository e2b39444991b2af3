"""The switches that may make a failure pass. `data/switches.toml` lists them, and says what each field means."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.util.errors import UserError, suggest
from tfmatrix.util.resources import table

SWITCH_AXIS = AxisGroup.VARIABLE.key("TFMATRIX_SWITCH")
"""Its value names the switches that the probe applies inside the cell."""
SEPARATOR = "+"


@dataclass(frozen=True)
class ForcedArgument:
    modules: tuple[str, ...]
    function: str
    argument: str
    value: bool | str


@dataclass(frozen=True)
class Switch:
    name: str
    title: str
    variables: dict[str, str] = field(default_factory=dict)
    code: str = ""
    at_start: bool = False
    forces: tuple[ForcedArgument, ...] = ()
    package: str = ""
    python: str = ""
    edit: str = ""
    device: str = ""
    since: str = ""
    mentions: str = ""
    unless: str = ""
    part_of: str = ""
    alone: bool = False
    blinds: str = ""

    @property
    def needs_the_probe(self) -> bool:
        return bool(self.code or self.forces)


@functools.cache
def all_switches() -> tuple[Switch, ...]:
    return msgspec.convert(table("switches")["switches"], tuple[Switch, ...])


def switches_of(axes: Mapping[str, str]) -> list[Switch]:
    """Those that a cell with these axes asks the probe to apply."""
    if not axes.get(SWITCH_AXIS):
        return []
    known = {switch.name: switch for switch in all_switches() if switch.needs_the_probe}
    names = axes[SWITCH_AXIS].split(SEPARATOR)
    for name in names:
        if name not in known:
            raise UserError(f"Unknown switch {name}.", suggest(name, list(known), f"Choose from {', '.join(known)}."))
    return [known[name] for name in names]
