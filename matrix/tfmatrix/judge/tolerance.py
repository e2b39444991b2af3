"""How far two healthy cells may differ, given what each computed on and in which precision."""

from collections.abc import Iterator
from dataclasses import dataclass

from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Cell
from tfmatrix.model.timeline import Timeline

ROUNDING = {"float32": 1e-4, "tf32": 1e-2, "float16": 1e-2, "bfloat16": 8e-2}
"""What rounding can move a long sum by, as a share of the typical size of such sums.

The coarse ones are ten times the gap between their numbers. Errors in float32 also come from the order of the terms.
"""
FIRST_STEPS = 5
"""Training cannot make much of rounding in so few steps. A wrong operation shows in them."""
SETTINGS = {
    "no_tf32": "TF32 off",
    "no_xla": "XLA off where Keras would choose it",
    "numpy_weights": "initial weights drawn by NumPy",
    "numpy_order": "one fixed shuffle of the rows",
}


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float
    precision: str = ""
    """The coarsest in use, if the two cells round differently and the tolerance follows from that."""
    draws_differ: bool = False
    """The two cells draw other random numbers from the same seed, so their steps cannot agree."""


def _told(name: str, *timelines: Timeline) -> list[str]:
    """What the events of this name said in any of the timelines, each thing once."""
    said = []
    for timeline in timelines:
        said += [event["what"] for event in timeline.all(name)]
    return list(dict.fromkeys(said))


def coarsest(*precisions: str) -> str:
    """It is float32 unless a coarser one is among these."""
    candidates = ("float32", *precisions)
    return max(candidates, key=lambda name: ROUNDING.get(name, 0))


def between(cell: Cell, reference: Cell, ours: Timeline, theirs: Timeline, options: Options) -> Tolerance:
    rounds_differently = cell.on_gpu or reference.on_gpu or _differ_in_backend(cell, reference)
    if not rounds_differently:
        return Tolerance(options.rtol, options.atol)
    draws_differ = _draws_differ(cell, reference, _told("draws", ours, theirs))
    user_chose_it = options.rtol != Options.rtol or options.atol != Options.atol
    if user_chose_it:
        return Tolerance(options.rtol, options.atol, draws_differ=draws_differ)
    precision = coarsest(*_told("precision", ours, theirs))
    rtol = max(options.rtol, ROUNDING[precision])
    return Tolerance(rtol, options.atol, precision, draws_differ)


def _backend(cell: Cell) -> str:
    if cell.keras_backend:
        return cell.keras_backend
    return "tensorflow"


def _differ_in_backend(cell: Cell, reference: Cell) -> bool:
    return _backend(cell) != _backend(reference)


def _draws_differ(cell: Cell, reference: Cell, draws: list[str]) -> bool:
    """`draws` says where the script draws random numbers."""
    if _differ_in_backend(cell, reference):
        return "in_layers" in draws or "in_input" in draws
    if cell.on_gpu == reference.on_gpu or "in_layers" not in draws:
        return False
    # JAX, and TensorFlow without XLA, draw the same numbers on every device.
    return cell.keras_backend == "torch" or "under_xla" in draws


def remarks(tolerance: Tolerance, ours: Timeline, theirs: Timeline) -> Iterator[str]:
    settings = [SETTINGS[name] for name in _told("set", ours, theirs) if name in SETTINGS]
    if settings:
        yield f"To compare like with like, tfmatrix set: {'; '.join(settings)}."
    if tolerance.draws_differ:
        yield (
            "These cells draw other random numbers from one seed, for dropout or a shuffle, so only the levels at "
            "which their losses end were compared. Turn that off to compare each step."
        )
    elif tolerance.precision:
        yield f"The tolerance is that of {tolerance.precision}: {tolerance.rtol:g} of a value."
