"""The answer of `tfmatrix triage`, stored as `triage.json`, and the part of it that goes into a bundle."""

from dataclasses import dataclass, field
from typing import Literal

from tfmatrix.model.attempt import Cause
from tfmatrix.model.bisection import Bisection
from tfmatrix.model.reduction import Reduction
from tfmatrix.model.why import Why


@dataclass(frozen=True)
class Newer:
    """How the script fares on a newer TensorFlow."""

    name: Literal["latest", "nightly"]
    result: Literal["passes", "fails", "fails-otherwise", "untested"]
    tensorflow: str = ""
    message: str = ""


@dataclass(frozen=True)
class Findings:
    """`findings.json`: what was learnt from the whole project, for the report on its reduced script."""

    format: int = 1
    package: str = "tensorflow"
    """The one at fault."""
    since: str = ""
    where: str = ""
    workaround: str = ""
    """The lines to paste."""
    is_printed: bool = False
    """The failure is a mismatch that plain Python prints."""
    newer: tuple[Newer, ...] = ()


@dataclass(frozen=True)
class Triage:
    format: int = 1
    scenario: str = ""
    good: dict[str, str] | None = None
    bad: dict[str, str] = field(default_factory=dict)
    kind: str | None = None
    """The bad end's kind of verdict. It is None if there is no failure to follow."""
    failure: str = ""
    line: str = ""
    """The user's own line at which it fails, such as `train.py:41`."""
    cause: Cause | None = None
    newer: tuple[Newer, ...] = ()
    bisection: Bisection | None = None
    why: Why | None = None
    reduction: Reduction | None = None
    bundle: str | None = None
    """The path of the zip."""
    bundle_check: str = ""
    """`reproduced`, `not-reproduced` or `not-checked`."""
    report_to: str = ""
    """The address of the tracker of the project at fault."""
    notes: tuple[str, ...] = ()
    """Why a stage gave nothing."""
    text: str = ""
    """All of this in words, as `triage.txt` has it."""
