"""One module for each kind of fault that is found in what a script did, as opposed to how it ended.

A kind's line in `model/kinds.py` names its module, which has the functions of `Rule`. If the kind is a note, the module
has those of `NoteRule`.
"""

import importlib
from collections.abc import Iterator
from typing import Protocol, cast

from tfmatrix.judge.findings import Case, Trouble
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Timeline


class Rule(Protocol):
    def find(self, case: Case) -> Iterator[Outcome | Trouble]:
        """Yield each fault of this kind, the most telling first.

        An outcome, made by `findings.fault`, always stands. A trouble, made by `findings.in_loop`, becomes a note if
        `excuses.py` sees that the script dropped that loop.
        """


class NoteRule(Rule, Protocol):
    def nothing_to_look_at(self, timeline: Timeline) -> str:
        """Say why `--fail-on` could not judge this run, and what to do about it. Say nothing if it could.

        The text begins with the flag and the kind, such as `--fail-on leak`.
        """


def _ranked() -> list[Kind]:
    """The kinds that have a rule. Where a run has several faults, the earliest of these is its verdict."""
    kinds = [kind for kind in Kind if kind.traits.rule]
    return sorted(kinds, key=lambda kind: not kind.traits.is_certain)


FAILURES = tuple(kind for kind in _ranked() if not kind.traits.is_note)
NOTES = tuple(kind for kind in _ranked() if kind.traits.is_note)


def rule_of(kind: Kind) -> Rule:
    return cast(Rule, importlib.import_module(f"{__name__}.{kind.traits.rule}"))


def note_rule_of(kind: Kind) -> NoteRule:
    return cast(NoteRule, rule_of(kind))
