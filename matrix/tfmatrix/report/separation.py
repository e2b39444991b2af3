"""When several axes moved together, the run that would show which of them is to blame."""

import itertools
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tfmatrix.gpu import compatibility
from tfmatrix.model.grid import Result
from tfmatrix.model.selectors import axis_order
from tfmatrix.report.commands import axis_flags
from tfmatrix.report.phrases import listed
from tfmatrix.report.text import axis_name
from tfmatrix.util import versions

FOLLOWERS = ("python", "cudnn", "host", "run")
"""These mostly change because something else did, so a statement uses them only when nothing else will do."""
PLACES = ("host", "run", "gpu")
"""These say where a cell ran, so one command cannot cross them with another axis."""
NEEDS_AN_IMAGE = "(these wheels each need their own CUDA, so the crossed cells need an --image built for them)"


@dataclass(frozen=True)
class Advice:
    sentence: str
    command: str = ""


def followers_last(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=lambda key: key in FOLLOWERS)


def separation(group: Sequence[str], failing: Sequence[Result], others: Sequence[Result], target: str) -> Advice:
    """`group` holds the axes that moved together, and `others` the cells that do not have this failure."""
    opening = _moved_together(group)
    crossed = [key for key in group if key not in PLACES]
    if len(crossed) < 2:
        return Advice(f"{opening}; run both in one place to tell them apart.")

    bad, good = _nearest_pair(group[0], failing, others)
    if bad.axes.get("image") or bad.axes.get("interpreter"):
        return Advice(f"{opening}, and come with the image or interpreter.")

    crossed_axes = {key: _values_of(key, [bad, good]) for key in followers_last(crossed)[:2]}
    command = _run_command(target, _held_axes(bad, group) | crossed_axes)
    if _each_needs_its_own_cuda(crossed_axes):
        opening = f"{opening} {NEEDS_AN_IMAGE}"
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


def _held_axes(bad: Result, group: Sequence[str]) -> dict[str, list[str]]:
    """The axes that stay as the failing cell has them."""
    left_free = {*FOLLOWERS, *PLACES, *group}
    return {key: [value] for key, value in bad.axes.items() if key not in left_free}


def _run_command(target: str, axes: Mapping[str, Sequence[str]]) -> str:
    ordered = {key: axes[key] for key in sorted(axes, key=axis_order)}
    words = shlex.split(target)
    end = len(words)
    if "--" in words:  # What follows belongs to the script.
        end = words.index("--")
    return shlex.join(["tfmatrix", "run", *words[:end], *axis_flags(ordered), *words[end:]])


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
