"""When several axes moved together, the run that would show which of them is to blame."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tfmatrix.gpu import compatibility
from tfmatrix.model.grid import Result
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Plan
from tfmatrix.report.commands import StoredRequests
from tfmatrix.report.phrases import listed
from tfmatrix.report.text import axis_name
from tfmatrix.util import versions

FOLLOWERS = ("python", "cudnn", "host", "run")
"""These mostly change because something else did, so a statement uses them only when nothing else will do."""
PLACES = ("host", "run", "gpu")
"""These say where a cell ran, so one command cannot cross them with another axis."""
FOUND_BY_COMPARING = (Kind.MISMATCH, Kind.SLOW)
NEEDS_AN_IMAGE = "these wheels each need their own CUDA, so the crossed cells need an --image built for them"
CANNOT_BE_CROSSED = "neither value of one runs with the other's, so no run can separate them"

Settings = dict[str, str]


@dataclass(frozen=True)
class Advice:
    sentence: str
    command: str = ""


@dataclass(frozen=True)
class Failure:
    """One way of failing, in one scenario's part of a grid."""

    failing: Sequence[Result]
    others: Sequence[Result]
    """The cells that were judged and do not have this failure."""
    skipped: Sequence[Result]


def followers_last(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=lambda key: key in FOLLOWERS)


def separation(group: Sequence[str], failure: Failure, requests: StoredRequests) -> Advice:
    """`group` holds the axes that moved together."""
    opening = _moved_together(group)
    crossable = [key for key in group if key not in PLACES]
    if len(crossable) < 2:
        return Advice(f"{opening}; run both in one place to tell them apart.")

    bad, good = _nearest_pair(group[0], failure.failing, failure.others)
    if bad.axes.get("image") or bad.axes.get("interpreter"):
        return Advice(f"{opening}, and come with the image or interpreter.")

    crossed = {key: _values_of(key, [bad, good]) for key in followers_last(crossable)[:2]}
    if _each_needs_its_own_cuda(crossed):
        return Advice(f"{opening} ({NEEDS_AN_IMAGE}).")
    commands = requests.commands_for(bad)
    if commands is None:
        return Advice(f"{opening}.")

    held = _held_axes(bad, group)
    added = [held | corner for corner in _other_corners(crossed, bad, good)]
    if all(_is_a_skip(settings, failure.skipped, commands.plan) for settings in added):
        return Advice(f"{opening}; {CANNOT_BE_CROSSED}.")

    reference = _reference(bad, good, failure.others, held, crossed)
    axes = {key: [value] for key, value in held.items()}
    for key in held.keys() & reference.keys():
        axes[key] = [reference[key], held[key]]
    command = commands.run(axes | crossed, reference)
    return Advice(f"{opening}. To separate them: {command}", command)


def _moved_together(group: Sequence[str]) -> str:
    names = listed([axis_name(key) for key in group], "and")
    if names.startswith("the "):  # Any other name keeps its case, as `cuDNN` must.
        names = names.replace("the ", "The ", 1)
    return f"{names} moved together"


def _nearest_pair(key: str, failing: Sequence[Result], others: Sequence[Result]) -> tuple[Result, Result]:
    """A cell with this failure and one without, as near each other on this axis as any two are."""
    bad_cells = {cell.axes.get(key, ""): cell for cell in failing}
    good_cells = {cell.axes.get(key, ""): cell for cell in others}
    ascending = sorted(bad_cells | good_cells, key=versions.natural)
    ranks = {value: rank for rank, value in enumerate(ascending)}

    def remoteness(values: tuple[str, str]) -> tuple[bool, int]:
        bad, good = values
        fails_elsewhere = good in bad_cells
        if bad == good:  # Such a pair shows nothing about this axis, so it comes last.
            return fails_elsewhere, len(ranks)
        return fails_elsewhere, abs(ranks[bad] - ranks[good])

    bad, good = min(itertools.product(bad_cells, good_cells), key=remoteness)
    return bad_cells[bad], good_cells[good]


def _values_of(key: str, cells: Sequence[Result]) -> list[str]:
    values = {cell.axes[key] for cell in cells if key in cell.axes}
    return sorted(values, key=versions.natural)


def _held_axes(bad: Result, group: Sequence[str]) -> Settings:
    """The axes that stay as the failing cell has them. One that nobody named is left to its default again."""
    defaulted = {key for key, word in bad.follows.items() if not word and key != "tensorflow"}
    left_free = {*PLACES, *group, *defaulted}
    return {key: value for key, value in bad.axes.items() if key not in left_free}


def _other_corners(crossed: Mapping[str, Sequence[str]], bad: Result, good: Result) -> list[Settings]:
    """The combinations of the crossed values that neither of the two cells has."""
    corners = [dict(zip(crossed, values, strict=True)) for values in itertools.product(*crossed.values())]
    return [corner for corner in corners if not _has(bad, corner) and not _has(good, corner)]


def _has(cell: Result, settings: Settings) -> bool:
    return settings.items() <= cell.axes.items()


def _is_a_skip(settings: Settings, skipped: Sequence[Result], plan: Plan) -> bool:
    """Whether the run shows that a cell with these settings cannot exist."""
    if any(_has(cell, settings) for cell in skipped):
        return True
    supported = plan.pythons.get(settings.get("tensorflow", ""))
    return supported is not None and "python" in settings and settings["python"] not in supported


def _reference(
    bad: Result, good: Result, others: Sequence[Result], held: Settings, crossed: Mapping[str, Sequence[str]]
) -> Settings:
    """A failure that a comparison found shows only beside such a cell. On the crossed axes, `good` stands in for it."""
    if bad.kind not in FOUND_BY_COMPARING:
        return {}
    found = [cell for cell in others if cell.cell == bad.reference and cell.run == bad.run]
    if not found:
        return {}
    differing = {key: value for key, value in found[0].axes.items() if bad.axes.get(key) != value}
    reference = {key: value for key, value in differing.items() if key in held}
    if differing.keys() & crossed.keys():
        reference |= {key: good.axes[key] for key in crossed if key in good.axes}
    return reference


def _each_needs_its_own_cuda(crossed: Mapping[str, Sequence[str]]) -> bool:
    """Whether TensorFlow is crossed with CUDA, though no wheel accepts both releases of CUDA."""
    if "tensorflow" not in crossed or "cuda" not in crossed:
        return False
    if not all(map(versions.try_parse, (*crossed["tensorflow"], *crossed["cuda"]))):
        return False
    for tensorflow in crossed["tensorflow"]:
        build = compatibility.build_of(tensorflow)
        accepted = [cuda for cuda in crossed["cuda"] if versions.matches(build.accepts, cuda)]
        if len(accepted) > 1:
            return False
    return True
