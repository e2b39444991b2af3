"""Whether an outcome is the scenario's doing, or that of its environment."""

import dataclasses

from tfmatrix.judge import gpu
from tfmatrix.judge.causes import Diagnosis, diagnose
from tfmatrix.judge.setting import Setting
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Raised

SELF_EXPLAINED = (Kind.HOST, Kind.MISSING_MODULE)
EXPLAINED_BY_OUTPUT = (Kind.EXCEPTION, Kind.EXIT, Kind.CRASH, Kind.OOM)


def explained(outcome: Outcome, seen: Observation, setting: Setting, raised: Raised | None) -> Outcome:
    """Add the known cause, and turn into an error what the environment or an unused GPU accounts for."""
    if outcome.status == "skip" or outcome.kind in SELF_EXPLAINED:
        return outcome
    text = outcome.message
    if raised:
        text = f"{raised.type}: {raised.message}"
    diagnosis = diagnose(seen.output, text, setting.cell.on_gpu, raised)
    if diagnosis and diagnosis.rule.unless and seen.timeline.last(diagnosis.rule.unless):
        diagnosis = None

    if setting.cell.on_gpu and _must_show_gpu_work(outcome, diagnosis):
        unused = gpu.unused(outcome, seen.timeline, diagnosis)
        if unused:
            return unused
    if diagnosis is None or not _applies(diagnosis, outcome):
        return outcome
    if _blames_the_environment(diagnosis, outcome):
        outcome = dataclasses.replace(outcome, status="error", kind=diagnosis.rule.error, signature=diagnosis.rule.id)
    return dataclasses.replace(outcome, cause=diagnosis.cause)


def _must_show_gpu_work(outcome: Outcome, diagnosis: Diagnosis | None) -> bool:
    """An error, or a failure that the environment accounts for, has a better explanation than an unused GPU."""
    if outcome.status == "error":
        return False
    return diagnosis is None or not _blames_the_environment(diagnosis, outcome)


def _blames_the_environment(diagnosis: Diagnosis, outcome: Outcome) -> bool:
    return diagnosis.rule.error is not None and outcome.status == "fail"


def _applies(diagnosis: Diagnosis, outcome: Outcome) -> bool:
    """A warning in the output explains an exception or a crash. It says nothing about a pass or a diverging loss."""
    rule = diagnosis.rule
    if outcome.kind == Kind.IMPORT:
        return True
    if rule.fallback:
        return False
    if outcome.kind == Kind.HANG:
        return rule.gpu and not rule.error
    return outcome.kind in EXPLAINED_BY_OUTPUT
