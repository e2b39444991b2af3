"""Which cell each cell is compared with."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence

from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.matrix import Axes
from tfmatrix.model.plan import OTHER_BACKENDS, Cell
from tfmatrix.model.selectors import selects
from tfmatrix.util import versions

GPU_AXES = ("device", "gpu", "cuda", "cudnn")
AxisValues = tuple[tuple[str, str], ...]


def references(cells: Sequence[Cell], named: Axes, same_device: bool = False) -> dict[str, Cell]:
    """Each cell's reference, by the cell's id, among the cells with its scenario and parameters.

    That is the nearest cell that `named` selects. Without `named`, it is a GPU cell's twin on the CPU, or else the
    oldest version at the first value of every other axis.
    """
    chosen: dict[str, Cell] = {}
    for group in _comparable_groups(cells, named, same_device):
        ranked = sorted(group, key=_rank_as_a_reference)
        if named:
            chosen.update(_nearest_named(ranked, named))
        else:
            chosen.update(_twins_or_oldest(ranked))
    return chosen


def _comparable_groups(cells: Sequence[Cell], named: Axes, same_device: bool) -> Iterable[list[Cell]]:
    groups: dict[object, list[Cell]] = defaultdict(list)
    for cell in cells:
        # A parameter that `named` gives is one that the user wants to compare across.
        parameters = _without(AxisGroup.PARAMETER.among(cell.axes), named)
        card = None
        if same_device and not named:
            card = cell.axes.get("gpu")
        groups[cell.scenario, parameters, card].append(cell)
    return groups.values()


def _rank_as_a_reference(cell: Cell) -> tuple[object, ...]:
    """The CPU comes before a GPU, TensorFlow before Keras' other backends, and an old version before a new one."""
    is_on_another_backend = cell.keras_backend in OTHER_BACKENDS
    version = versions.natural(cell.axes.get("tensorflow", ""))
    return cell.on_gpu, is_on_another_backend, version


def _nearest_named(ranked: Sequence[Cell], named: Axes) -> Iterator[tuple[str, Cell]]:
    selected = [cell for cell in ranked if selects(named, cell.scenario, cell.axes, cell.asked)]
    if not selected:
        return
    for cell in ranked:
        if cell not in selected:
            yield cell.id, _nearest(cell, selected)


def _nearest(cell: Cell, candidates: Sequence[Cell]) -> Cell:
    def shared_values(other: Cell) -> int:
        return len(other.axes.items() & cell.axes.items())

    return max(candidates, key=shared_values)


def _twins_or_oldest(ranked: Sequence[Cell]) -> Iterator[tuple[str, Cell]]:
    oldest = ranked[0]
    twins = {_without(cell.axes, GPU_AXES): cell for cell in ranked if not cell.on_gpu}
    for cell in ranked:
        reference = oldest
        if cell.on_gpu:
            reference = twins.get(_without(cell.axes, GPU_AXES), oldest)
        if reference is not cell:
            yield cell.id, reference


def _without(axes: dict[str, str], left_out: Container[str]) -> AxisValues:
    return tuple((key, value) for key, value in axes.items() if key not in left_out)
