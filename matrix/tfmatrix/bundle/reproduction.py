"""Whether a bundle was seen to reproduce its failure."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tfmatrix.model.grid import Result
from tfmatrix.store.run import Run


@dataclass(frozen=True)
class Trial:
    """A finished bundle, and the failure that it should reproduce."""

    bundle: Path
    failure: Result
    """As the bundle has it."""
    signature: str
    """As the run had it, since a bundle keeps only a digest of an exception's."""
    contents: Run


@dataclass(frozen=True)
class Check:
    result: Literal["reproduced", "not-reproduced", "not-checked"]
    reason: str = ""
    cell: str = ""
    """The id, in the bundle, of the cell that was run again."""

    @property
    def sentence(self) -> str:
        if self.result == "reproduced":
            return "Checked: the failure reproduced from this bundle alone."
        if self.result == "not-reproduced":
            return f"Checked: the failure did NOT reproduce from this bundle alone. {self.reason}"
        return f"It was not checked that this bundle reproduces a failure. {self.reason}".rstrip()


def not_checked(reason: str, cell: str = "") -> Check:
    return Check("not-checked", reason, cell)
