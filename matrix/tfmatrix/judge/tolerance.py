"""How far two healthy cells may differ, given what each computed on and in which precision."""

from collections.abc import Iterator
from dataclasses import dataclass

from tfmatrix.model.matrix import Options
from tfmatrix.model.timeline import Timeline

ROUNDING = {"float32": 1e-4, "tf32": 1e-2, "float16": 1e-2, "bfloat16": 8e-2}
"""What rounding can move a long sum by, as a share of the typical size of such sums.

The coarse ones are ten times the gap between their numbers. Errors in float32 also come from the order of the terms.
"""
FIRST_STEPS = 5
"""Training cannot make much of rounding in so few steps. A wrong operation shows in them."""
SPREADS = 5
"""A difference accuses a cell only if it is this many times the largest between runs of the reference."""
SETTINGS = {
    "no_tf32": "TF32 off",
    "no_xla": "XLA off where Keras would choose it",
    "seeds": "the seeds of Python, NumPy and TensorFlow",
    "numpy_weights": "the same initial weights",
    "numpy_order": "one fixed shuffle of the rows",
}
CHANGES_TO_THE_NUMBERS = ("numpy_weights", "numpy_order")
FOUND_WITH_HELP = (
    "This shows with the seeds, initial weights and order of batches that tfmatrix gave both cells; "
    "the script by itself may draw others."
)


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float
    precision: str = ""
    """The coarsest in use, if the tolerance follows from that."""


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


def between(ours: Timeline, theirs: Timeline, options: Options) -> Tolerance:
    """Another release, device or backend may add the same terms in another order."""
    user_chose_it = options.rtol != Options.rtol or options.atol != Options.atol
    if user_chose_it:
        return Tolerance(options.rtol, options.atol)
    precision = coarsest(*_told("precision", ours, theirs))
    rtol = max(options.rtol, ROUNDING[precision])
    return Tolerance(rtol, options.atol, precision)


def has_draws(*timelines: Timeline) -> bool:
    """Whether dropout or the like drew numbers that another release may draw differently."""
    return bool(_told("draws", *timelines))


def was_helped(*timelines: Timeline) -> bool:
    return any(name in CHANGES_TO_THE_NUMBERS for name in _told("set", *timelines))


def remarks(tolerance: Tolerance, ours: Timeline, theirs: Timeline) -> Iterator[str]:
    told = _told("set", ours, theirs)
    settings = [words for name, words in SETTINGS.items() if name in told]
    if settings:
        yield f"To compare like with like, tfmatrix set: {'; '.join(settings)}."
    if tolerance.precision not in ("", "float32"):
        yield f"The tolerance is that of {tolerance.precision}: {tolerance.rtol:g} of a value."
