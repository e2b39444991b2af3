"""Each cell's reference, and its speed beside that one's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.model.attempt import Attempt
from tfmatrix.model.matrix import Axes
from tfmatrix.model.plan import OTHER_BACKENDS, Cell
from tfmatrix.model.selectors import selects
from tfmatrix.util import units, versions

LEAST_STEP_DIFFERENCE = 0.005
LEAST_SCRIPT_DIFFERENCE = 3
LEAST_TOTAL_DIFFERENCE = 1


def references(cells: Sequence[Cell], named: Axes, same_device: bool = False) -> dict[str, Cell]:
    """Each cell's reference, among the cells with its scenario and parameters.

    That is the nearest cell that `named` selects. Without `named`, it is a GPU cell's twin on the CPU, or else the
    oldest version at the first value of every other axis.
    """
    groups: dict[object, list[Cell]] = defaultdict(list)
    varied = {key for key in named if key.startswith("param.")}
    for cell in cells:
        params = tuple(pair for pair in cell.axes.items() if pair[0].startswith("param.") and pair[0] not in varied)
        groups[cell.scenario, params, cell.axes.get("gpu") if same_device and not named else None].append(cell)
    chosen = {}
    for group in groups.values():
        group.sort(key=_rank_as_a_reference)
        selected = [cell for cell in group if named and selects(named, cell.scenario, cell.axes, cell.asked)]
        twins = {_without_gpu(cell): cell for cell in group if not cell.on_gpu}
        for cell in group:
            if not named:
                reference = twins.get(_without_gpu(cell), group[0]) if cell.on_gpu else group[0]
            elif selected and cell not in selected:
                reference = max(selected, key=lambda other: len(other.axes.items() & cell.axes.items()))
            else:
                continue
            if reference is not cell:
                chosen[cell.id] = reference
    return chosen


def _rank_as_a_reference(cell: Cell) -> tuple[object, ...]:
    return cell.on_gpu, cell.keras_backend in OTHER_BACKENDS, versions.natural(cell.axes.get("tensorflow", ""))


def _without_gpu(cell: Cell) -> tuple[tuple[str, str], ...]:
    return tuple(pair for pair in cell.axes.items() if pair[0] not in ("device", "gpu", "cuda", "cudnn"))


def loses_little(ours: Attempt, theirs: Attempt) -> bool:
    """On a busy host, waiting for a core can triple a few short steps."""
    if not (ours.step_seconds and theirs.step_seconds):
        return False
    return (ours.step_seconds - theirs.step_seconds) * ours.steps < LEAST_TOTAL_DIFFERENCE


@dataclass(frozen=True)
class Pace:
    """The seconds that one thing takes in a cell and in its reference."""

    what: str
    ours: float
    theirs: float
    is_large: bool
    """The difference is more than noise, whatever the ratio."""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def describe(self, name: str) -> str:
        ours, theirs = units.duration(self.ours), units.duration(self.theirs)
        return f"{self.what} takes {ours}, {self.ratio:.1f} times the {theirs} in {name}."


def paces(ours: Attempt, theirs: Attempt) -> list[Pace]:
    """A step's; and the whole script's, unless it trains, when its first steps' tracing would decide the matter."""
    found = []
    if ours.step_seconds and theirs.step_seconds:
        lost = ours.step_seconds - theirs.step_seconds
        is_large = lost >= LEAST_STEP_DIFFERENCE or lost * ours.steps >= LEAST_SCRIPT_DIFFERENCE
        found.append(Pace("A step", ours.step_seconds, theirs.step_seconds, is_large))
    trains = "step_seconds" in ours.curves
    if ours.script_seconds and theirs.script_seconds and not (found and trains):
        is_large = ours.script_seconds - theirs.script_seconds >= LEAST_SCRIPT_DIFFERENCE
        found.append(Pace("The script", ours.script_seconds, theirs.script_seconds, is_large))
    return found


def slow_pace(ours: Attempt, theirs: Attempt, least_ratio: float) -> Pace | None:
    return next((pace for pace in paces(ours, theirs) if pace.is_large and pace.ratio >= least_ratio), None)
