"""Failures in other processes and in tasks, which the script's exit status does not show."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import msgspec

from tfmatrix.judge import endings
from tfmatrix.judge.findings import Finding
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Raised, Timeline

NOT_TENSORFLOWS = "It was not doing the TensorFlow work."


def failures(seen: Observation) -> Iterator[Finding]:
    timeline = seen.timeline
    failed = {event["pid"] for event in timeline.all("worker-died")} | {pid for pid, _ in seen.crashes}
    for death in timeline.all("worker-died"):
        outcome = _outcome(death, "A child process died, and the script went on")
        yield Finding(outcome, _excuse(death, failed, timeline) if death["uses_tensorflow"] else NOT_TENSORFLOWS)
    for task in timeline.all("unread"):
        in_worker = next((each for each in timeline.all("task-failed") if each["type"] == task["type"]), task)
        outcome = _outcome(in_worker, "A task failed, and the script never read its result")
        yield Finding(outcome, "" if in_worker["uses_tensorflow"] else NOT_TENSORFLOWS)
    for pid, reason in seen.crashes:
        crash = Outcome("fail", "crash", f"A child process crashed: {reason}.", f"crash {reason}")
        yield Finding(crash, _excuse({}, failed, timeline) if _used_tensorflow(pid, timeline) else NOT_TENSORFLOWS)


def _outcome(event: dict[str, Any], lead: str) -> Outcome:
    raised = msgspec.convert(event, Raised)
    if raised.type == "SystemExit":
        return Outcome("fail", "exit", f"{lead}: it exited with {raised.message}.", "exit", raised.where)
    outcome = endings.from_exception(raised)
    return dataclasses.replace(outcome, message=f"{lead}: {outcome.message}")


def _has_a_loop(pid: int | None, timeline: Timeline) -> bool:
    return any(loop.pid == pid for loop in timeline.streams.values())


def _used_tensorflow(pid: int, timeline: Timeline) -> bool:
    """A spawned worker imports TensorFlow along with the script, so that counts only if the script trained nowhere."""
    if _has_a_loop(pid, timeline):
        return True
    return not timeline.training and any(event["pid"] == pid for event in timeline.all("importing"))


def _excuse(death: dict[str, Any], failed: set[int], timeline: Timeline) -> str:
    went_well = [event for event in timeline.all("worker-ended") if event["pid"] not in failed]
    if death and any(event["job"] == death["job"] and event["t"] > death["t"] for event in went_well):
        return "The script started it again, and it then ended well."
    trained_itself = _has_a_loop(timeline.main_pid, timeline)
    if timeline.last("checks-workers") and (went_well or trained_itself):
        return "The script reads its workers' exit status, and its other work went well."
    return ""
