"""Faults that raise no error. This runs each kind's rule, and asks of what it finds whether that counts."""

from collections.abc import Iterator, Sequence

from tfmatrix.judge import excuses, rules
from tfmatrix.judge.findings import Case, Finding, Trouble
from tfmatrix.judge.setting import Setting
from tfmatrix.model.kinds import Kind


def failures(case: Case) -> list[Finding]:
    """Each fails a cell, unless the script dropped it or `--allow` names its kind. The most telling come first."""
    return _findings(rules.FAILURES, case)


def inefficiencies(case: Case, setting: Setting) -> Iterator[Finding]:
    """Each is a note, unless the scenario or `--fail-on` says that it fails a cell."""
    for kind in rules.NOTES:
        if not setting.looks_for(kind):
            continue
        is_note = not setting.fails_on(kind)
        for finding in _findings([kind], case):
            yield Finding(finding.outcome, finding.excuse, is_note)


def _findings(kinds: Sequence[Kind], case: Case) -> list[Finding]:
    """The kinds are weighed together, because a loop with one of them cannot excuse a loop with another."""
    troubles: list[Trouble] = []
    for kind in kinds:
        troubles += _troubles(kind, case)
    findings = []
    for trouble, excuse in zip(troubles, excuses.of_each(troubles, case.timeline), strict=True):
        findings.append(Finding(trouble.outcome, excuse))
    return findings


def _troubles(kind: Kind, case: Case) -> Iterator[Trouble]:
    for found in rules.rule_of(kind).find(case):
        if isinstance(found, Trouble):
            yield found
        else:
            yield Trouble(found, can_be_dropped=False)
