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


def _told(event: str, *timelines: Timeline) -> list[str]:
    return list(dict.fromkeys(each["what"] for timeline in timelines for each in timeline.all(event)))


def coarsest(*precisions: str) -> str:
    return max(("float32", *precisions), key=lambda name: ROUNDING.get(name, 0))


def between(cell: Cell, reference: Cell, ours: Timeline, theirs: Timeline, options: Options) -> Tolerance:
    differ_in_backend = (cell.keras_backend or "tensorflow") != (reference.keras_backend or "tensorflow")
    if not (cell.on_gpu or reference.on_gpu or differ_in_backend):
        return Tolerance(options.rtol, options.atol)
    draws = _told("draws", ours, theirs)
    # JAX, and TensorFlow without XLA, draw the same numbers on every device.
    draws_by_device = cell.on_gpu != reference.on_gpu and (cell.keras_backend == "torch" or "under_xla" in draws)
    draws_differ = ("in_layers" in draws and (differ_in_backend or draws_by_device)) or (
        "in_input" in draws and differ_in_backend
    )
    if (options.rtol, options.atol) != (Options.rtol, Options.atol):
        return Tolerance(options.rtol, options.atol, draws_differ=draws_differ)
    precision = coarsest(*_told("precision", ours, theirs))
    return Tolerance(max(options.rtol, ROUNDING[precision]), options.atol, precision, draws_differ)


def remarks(tolerance: Tolerance, ours: Timeline, theirs: Timeline) -> Iterator[str]:
    if settings := [SETTINGS[name] for name in _told("set", ours, theirs) if name in SETTINGS]:
        yield f"To compare like with like, tfmatrix set: {'; '.join(settings)}."
    if tolerance.draws_differ:
        yield (
            "These cells draw other random numbers from one seed, for dropout or a shuffle, so only the levels at "
            "which their losses end were compared. Turn that off to compare each step."
        )
    elif tolerance.precision:
        yield f"The tolerance is that of {tolerance.precision}: {tolerance.rtol:g} of a value."
