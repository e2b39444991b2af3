"""From click's table of parameters to a typed request. No other module handles flags by their names."""

import dataclasses
from typing import Any

from tfmatrix.workflows.flags import AxisFlags, OptionFlags
from tfmatrix.workflows.overrides import Overrides
from tfmatrix.workflows.request import Request


def take_request(parameters: dict[str, Any]) -> Request:
    """Remove from `parameters` all that belongs in a request. What is left are the command's own flags."""
    overrides = Overrides(
        axis_flags=AxisFlags(**_take_fields(AxisFlags, parameters)),
        option_flags=OptionFlags(**_take_fields(OptionFlags, parameters)),
        shard=parameters.pop("shard", None),
        slurm=parameters.pop("slurm", False),
    )
    return Request(parameters.pop("targets", ()), overrides)


def _take_fields(shape: type[AxisFlags | OptionFlags], parameters: dict[str, Any]) -> dict[str, Any]:
    taken = {}
    for field in dataclasses.fields(shape):
        if field.name in parameters:
            taken[field.name] = parameters.pop(field.name)
    return taken
