"""Matching evidence against the table of known causes."""

import functools
import re
from dataclasses import dataclass

import msgspec

from tfmatrix.model.attempt import Cause
from tfmatrix.util.resources import table


@dataclass(frozen=True)
class Rule:
    id: str
    pattern: str
    cause: str
    next_step: str
    gpu: bool = False
    raised: bool = False
    fallback: bool = False
    error: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    rule: Rule
    cause: Cause


@functools.cache
def _rules() -> list[Rule]:
    return msgspec.convert(table("causes")["causes"], list[Rule])


def diagnose(output: str, raised: str = "", on_gpu: bool = False) -> Diagnosis | None:
    for rule in _rules():
        if on_gpu or not rule.gpu:
            match = re.search(rule.pattern, raised if rule.raised else f"{raised}\n{output}", re.I)
            if match:
                return Diagnosis(rule, Cause(rule.id, rule.cause.format_map(match.groupdict()), rule.next_step))
    return None
