"""Matching evidence against the table of known causes."""

import functools
import re
from dataclasses import dataclass

import msgspec

from tfmatrix.model.attempt import Cause
from tfmatrix.util.resources import table


@dataclass(frozen=True)
class CauseRule:
    """One row of `data/causes.toml`, which says what each field means."""

    id: str
    pattern: str
    cause: str
    next_step: str
    gpu: bool = False
    raised: bool = False
    fallback: bool = False
    error: str | None = None
    unless: str = ""


@dataclass(frozen=True)
class Diagnosis:
    rule: CauseRule
    cause: Cause


@functools.cache
def _rules() -> list[CauseRule]:
    rows = table("causes")["causes"]
    return msgspec.convert(rows, list[CauseRule])


def diagnose(output: str, raised: str = "", on_gpu: bool = False) -> Diagnosis | None:
    """The first row of the table that matches the text of the exception, or the output."""
    everything = f"{raised}\n{output}"
    for rule in _rules():
        if rule.gpu and not on_gpu:
            continue
        evidence = raised if rule.raised else everything
        match = re.search(rule.pattern, evidence, re.IGNORECASE)
        if match:
            text = rule.cause.format_map(match.groupdict())
            return Diagnosis(rule, Cause(rule.id, text, rule.next_step))
    return None
