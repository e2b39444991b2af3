"""The kinds of target. This table is the one place that lists them."""

from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.base import TargetKind
from tfmatrix.subjects.kinds.bundled import Bundled
from tfmatrix.subjects.kinds.module import Module
from tfmatrix.subjects.kinds.notebook import Notebook
from tfmatrix.subjects.kinds.script import Script
from tfmatrix.subjects.kinds.suite import Suite
from tfmatrix.util.errors import UserError

KINDS: list[TargetKind] = [
    Script(),
    Bundled(),
    Module(),
    Notebook(),
    Suite(),
]
"""Where two kinds recognise a target, the later one takes it. A file of tests, for example, is also a script."""


def by_precedence() -> list[TargetKind]:
    return KINDS[::-1]


def kind_of(scenario: Scenario) -> TargetKind:
    for kind in by_precedence():
        if kind.owns(scenario):
            return kind
    raise UserError(f"The scenario {scenario.name!r} is of an unknown kind, {scenario.kind!r}.", "Upgrade tfmatrix.")
