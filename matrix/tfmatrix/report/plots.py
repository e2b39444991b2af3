"""The points of a cell's plots, in the form in which `page/grid.js` draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tfmatrix.model.attempt import Telemetry

Plot = dict[str, Any]
Points = Sequence[tuple[float, float]]
OWN_LINE = "this cell"
MEGABYTE = 2**20


@dataclass(frozen=True)
class Quantity:
    curve: str
    title: str
    scale: float
    """What turns a stored value into the title's unit."""


@dataclass(frozen=True)
class Reference:
    """Another cell, whose curves are drawn beside this one's."""

    name: str
    curves: Mapping[str, Points]
    was_compared: bool = False
    """Its losses are then meant to be the same, and two lines would lie on top of each other."""


QUANTITIES = (
    Quantity("loss", "Loss", 1),
    Quantity("step_seconds", "Step time, ms", 1000),
    Quantity("memory", "Memory, MB", 1 / MEGABYTE),
)


def training_plots(curves: Mapping[str, Points], reference: Reference | None, marked_step: int | None) -> list[Plot]:
    plots = []
    for quantity in QUANTITIES:
        if quantity.curve not in curves:
            continue
        lines = [_scaled_line(OWN_LINE, curves[quantity.curve], quantity.scale)]
        plots.append({"title": quantity.title, "x": "step", "lines": lines, "mark": marked_step})
        if reference is None or quantity.curve not in reference.curves:
            continue
        theirs = reference.curves[quantity.curve]
        if quantity.curve == "loss" and reference.was_compared:
            plots += _difference_plot(curves["loss"], theirs, reference.name, marked_step)
        else:
            lines.append(_scaled_line(reference.name, theirs, quantity.scale))
    return plots


def _difference_plot(ours: Points, theirs: Points, name: str, marked_step: int | None) -> list[Plot]:
    """There is none unless both cells kept a loss for the same step."""
    their_losses = dict(theirs)
    differences = [(step, loss - their_losses[step]) for step, loss in ours if step in their_losses]
    if not differences:
        return []
    lines = [_scaled_line(OWN_LINE, differences, 1)]
    return [{"title": f"Loss minus that of {name}", "x": "step", "lines": lines, "mark": marked_step}]


def _scaled_line(name: str, points: Points, scale: float) -> dict[str, Any]:
    """Four digits are enough to draw with, and they keep the page small."""
    rounded = [(step, float(f"{value * scale:.4g}")) for step, value in points]
    return {"name": name, "points": rounded}


def card_plots(telemetry: Telemetry | None) -> list[Plot]:
    """A plot for each quantity that the card reported."""
    if telemetry is None:
        return []
    use = []
    memory = []
    temperature = []
    for reading in telemetry.readings:
        if reading.utilisation is not None:
            use.append((reading.seconds, reading.utilisation))
        if reading.memory is not None:
            memory.append((reading.seconds, reading.memory // MEGABYTE))
        if reading.temperature is not None:
            temperature.append((reading.seconds, reading.temperature))
    series = {"GPU use, %": use, "GPU memory, MB": memory, "GPU temperature, \u00b0C": temperature}
    return [_card_plot(title, points) for title, points in series.items() if points]


def _card_plot(title: str, points: Points) -> Plot:
    line = {"name": OWN_LINE, "points": points}
    return {"title": title, "x": "second", "lines": [line]}
