"""Matching evidence against the table of known causes."""

import functools
import re
from dataclasses import dataclass

import msgspec
from packaging.version import Version

from tfmatrix.model.attempt import Cause
from tfmatrix.model.timeline import Raised
from tfmatrix.util import versions
from tfmatrix.util.resources import table

UNDESCRIBED = Raised("")
"""What is known of a failure that the probe did not see as an exception."""

MISSING_NAMES = {
    r"module '([\w.]+)' has no attribute '(\w+)'": r"\1.\2",
    r"cannot import name '(\w+)' from '([\w.]+)'": r"\2.\1",
    r"(?:cannot import name|No module named) '([\w.]+)'": r"\1",
}
EXPORTING_PACKAGES = re.compile(r"\._api\.v[12]|(?<=keras)(\.api)?\._(v[12]|tf_keras)\.keras|(?<=keras)\.api(?=\.)")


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
    keras_3: bool = False
    owner: str = ""
    since: str = ""
    inside: str = ""
    lacks_api: bool = False


@dataclass(frozen=True)
class Diagnosis:
    rule: CauseRule
    cause: Cause


@functools.cache
def rules() -> list[CauseRule]:
    rows = table("causes")["causes"]
    return msgspec.convert(rows, list[CauseRule])


def diagnose(output: str, raised: str = "", on_gpu: bool = False, exception: Raised | None = None) -> Diagnosis | None:
    """The first row of the table that matches the text of the exception, or the output."""
    everything = f"{raised}\n{output}"
    exception = exception or UNDESCRIBED
    for rule in rules():
        if (rule.gpu and not on_gpu) or not _fits(rule, exception):
            continue
        evidence = raised if rule.raised else everything
        match = re.search(rule.pattern, evidence, re.IGNORECASE)
        if match and (cause := _worded(rule, match, exception)):
            return Diagnosis(rule, cause)
    return None


def is_a_missing_api(cause: Cause) -> bool:
    """Whether the version lacks something that the script names, so that it could not run the script at all."""
    return any(rule.lacks_api for rule in rules() if rule.id == cause.id)


def _fits(rule: CauseRule, exception: Raised) -> bool:
    if rule.keras_3 and not exception.keras.startswith("3."):
        return False
    if rule.owner and rule.owner != _family_of(exception.package):
        return False
    if rule.since and not _is_at_least(exception.version, rule.since):
        return False
    return not rule.inside or any(function.endswith(f".{rule.inside}") for function in exception.inside)


def _is_at_least(version: str, first: str) -> bool:
    """A nightly counts as the release that it leads to."""
    parsed = versions.try_parse(version)
    return parsed is not None and parsed.release >= Version(first).release


def _family_of(package: str) -> str:
    if package in table("packages")["names"]["tensorflow"]:
        return "tensorflow"
    return package.removesuffix("-nightly")


def _worded(rule: CauseRule, match: re.Match[str], exception: Raised) -> Cause | None:
    """None if the row's words need a fact that was not recorded."""
    facts = {
        "missing": _missing_name(match.string),
        "package": exception.package,
        "version": exception.version,
        "abi": exception.abi,
        **match.groupdict(),
    }
    known = {name: value for name, value in facts.items() if value}
    try:
        cause = rule.cause.format_map(known)
        next_step = rule.next_step.format_map(known)
    except KeyError:
        return None
    if rule.keras_3:
        next_step += f" {table('causes')['keep_keras_2']}"
    return Cause(rule.id, cause, next_step)


def _missing_name(text: str) -> str:
    """Its whole dotted name, without the packages through which TensorFlow and Keras export their names."""
    for pattern, template in MISSING_NAMES.items():
        if match := re.search(pattern, text):
            return EXPORTING_PACKAGES.sub("", match.expand(template))
    return ""
