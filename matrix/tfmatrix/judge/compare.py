"""One cell's losses, arrays and speed beside another's."""

import array
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfmatrix import units, versions
from tfmatrix.judge.findings import fault
from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.matrix import Axes
from tfmatrix.model.plan import Cell
from tfmatrix.model.selectors import selects
from tfmatrix.model.timeline import Timeline

LEAST_STEP_DIFFERENCE = 0.005
LEAST_SCRIPT_DIFFERENCE = 3
LEAST_TOTAL_DIFFERENCE = 1


@dataclass(frozen=True)
class Reported:
    timeline: Timeline
    folder: Path

    @property
    def arrays(self) -> dict[tuple[str, int], dict[str, Any]]:
        """By name, and by how many of that name came before."""
        found: dict[tuple[str, int], dict[str, Any]] = {}
        counts: dict[str, int] = defaultdict(int)
        for event in self.timeline.all("array"):
            found[event["name"], counts[event["name"]]] = event
            counts[event["name"]] += 1
        return found

    def values(self, event: dict[str, Any]) -> Sequence[float]:
        values, path = array.array("d"), self.folder / Path(event["file"]).name
        data = path.read_bytes() if path.is_file() else b""
        values.frombytes(data[: len(data) // 8 * 8])
        return values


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
        group.sort(key=lambda cell: (cell.on_gpu, versions.natural(cell.axes.get("tensorflow", ""))))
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


def _without_gpu(cell: Cell) -> tuple[tuple[str, str], ...]:
    return tuple(pair for pair in cell.axes.items() if pair[0] not in ("device", "gpu", "cuda", "cudnn"))


def has_common_ground(ours: Reported, theirs: Reported) -> bool:
    return bool(ours.timeline.loss_streams and theirs.timeline.loss_streams) or bool(ours.arrays.keys() & theirs.arrays)


def mismatch(ours: Reported, theirs: Reported, rtol: float, atol: float, name: str) -> Outcome | None:
    return next(_differences(ours, theirs, rtol, atol, name), None)


def _excess(value: float, wanted: float, bound: float) -> float:
    if value == wanted or (math.isnan(value) and math.isnan(wanted)):
        return 0
    return abs(value - wanted) - bound if math.isfinite(value - wanted) else math.inf


def _differences(ours: Reported, theirs: Reported, rtol: float, atol: float, name: str) -> Iterator[Outcome]:
    for mine, other in zip(ours.timeline.loss_streams, theirs.timeline.loss_streams, strict=False):
        wanted = {step.number: step for step in other.steps}
        for step in mine.steps:
            twin = wanted.get(step.number)
            if step.loss is None or twin is None or twin.loss is None:
                continue
            if _excess(step.loss, twin.loss, atol + rtol * abs(twin.loss) + step.noise + twin.noise) > 0:
                text = f"The loss at step {step.number} is {step.loss:.6g}, and {twin.loss:.6g} in {name}."
                yield fault("mismatch", text, step.number)
    others = theirs.arrays
    for key, event in ours.arrays.items():
        if key not in others:
            continue
        shape = tuple(event["shape"])
        if shape != tuple(others[key]["shape"]):
            yield fault("mismatch", f"{key[0]} has the shape {shape}, and {tuple(others[key]['shape'])} in {name}.")
        pairs = enumerate(zip(ours.values(event), theirs.values(others[key]), strict=False))
        worst = max(((_excess(a, b, atol + rtol * abs(b)), n, a, b) for n, (a, b) in pairs), default=(0, 0, 0, 0))
        if worst[0] > 0:
            index = tuple(worst[1] // math.prod(shape[axis + 1 :]) % shape[axis] for axis in range(len(shape)))
            text = f"{key[0]}, of shape {shape}, differs most at {index}: {worst[2]:.6g}, and {worst[3]:.6g} in {name}."
            yield fault("mismatch", text)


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
