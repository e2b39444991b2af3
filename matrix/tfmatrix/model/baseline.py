"""The numbers of an earlier night, kept beside a cell so that tonight's can be held against them."""

from dataclasses import dataclass

from tfmatrix.model.lock import Lock

BASELINE = "baseline"
"""The folder inside the cell's, and what a comparison with it names as its reference."""


@dataclass(frozen=True)
class Baseline:
    night: str
    """When it ran."""
    axes: dict[str, str]
    lock: Lock

    @property
    def name(self) -> str:
        day = self.night.partition("T")[0]
        return f"the night of {day}, with TensorFlow {self.lock.tensorflow}"
