"""The answer of `tfmatrix reduce`, stored as `reduce.json`, and the scripts that it tries on the way."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Candidate:
    source: str
    stands_alone: bool = False
    """It runs in an empty folder, without the project's files and without `--data`."""
    files: tuple[Path, ...] = ()
    """The real values that lie beside it. Their content never changes."""


@dataclass(frozen=True)
class Reduction:
    format: int = 1
    outcome: Literal["reduced", "unconfirmed", "none"] = "none"
    """It is `unconfirmed` if an interruption came before fresh processes had tried the best script so far."""
    lines_before: int = 0
    lines_after: int = 0
    checks: int = 0
    """How many candidates ran."""
    script: str | None = None
    """The path of the reduced script."""
    files: tuple[str, ...] = ()
    """The files of real values beside it, if generated ones do not show the failure."""
    stands_alone: bool = False
    """It needs none of the project's files."""
    is_printed: bool = False
    """The failure is a mismatch, and plain Python prints other numbers at the two ends."""
    is_finished: bool = False
    """No edit was left to try. It is false if the budget ran out first."""
    scenario: str = ""
    good: dict[str, str] | None = None
    bad: dict[str, str] = field(default_factory=dict)
    kind: str | None = None
    failure: str = ""
    rate: float = 1
    """The share of the reduced script's fresh runs that showed the failure."""
    seconds: float = 0
    notes: tuple[str, ...] = ()
    run: str | None = None
    """The folder of the run that confirmed it, which `bundle` takes."""
    text: str = ""
    """All of this in words, as `reduce.txt` has it."""
