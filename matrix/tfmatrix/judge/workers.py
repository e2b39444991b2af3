"""Failures in other processes and in tasks, which the script's exit status does not show."""

import dataclasses
from collections.abc import Iterator

import msgspec

from tfmatrix.judge import endings
from tfmatrix.judge.findings import Finding, fault
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.observation import Observation
from tfmatrix.model.signatures import signature_of
from tfmatrix.model.timeline import ProbeEvent, Raised, Timeline

NOT_TENSORFLOWS = "It was not doing the TensorFlow work."


def failures(seen: Observation) -> Iterator[Finding]:
    for death in seen.timeline.all("worker-died"):
        yield _death(death, seen)
    for task in seen.timeline.all("unread"):
        yield _unread_task(task, seen.timeline)
    for pid, reason in seen.crashes:
        yield _crash(pid, reason, seen)


def _death(death: ProbeEvent, seen: Observation) -> Finding:
    outcome = _outcome(death, "A child process died, and the script went on")
    if not death["uses_tensorflow"]:
        return Finding(outcome, NOT_TENSORFLOWS)
    if _was_done_again(death, seen):
        return Finding(outcome, "The script started it again, and it then ended well.")
    return Finding(outcome, _excuse_of_a_watchful_script(seen))


def _unread_task(task: ProbeEvent, timeline: Timeline) -> Finding:
    failure = _as_its_worker_saw_it(task, timeline)
    outcome = _outcome(failure, "A task failed, and the script never read its result")
    if not failure["uses_tensorflow"]:
        return Finding(outcome, NOT_TENSORFLOWS)
    return Finding(outcome)


def _as_its_worker_saw_it(task: ProbeEvent, timeline: Timeline) -> ProbeEvent:
    for failure in timeline.all("task-failed"):
        if failure["type"] == task["type"]:
            return failure
    return task


def _crash(pid: int, reason: str, seen: Observation) -> Finding:
    outcome = Outcome("fail", Kind.CRASH, f"A child process crashed: {reason}.", signature_of(Kind.CRASH, reason))
    if not _used_tensorflow(pid, seen.timeline):
        return Finding(outcome, NOT_TENSORFLOWS)
    return Finding(outcome, _excuse_of_a_watchful_script(seen))


def _outcome(event: ProbeEvent, lead: str) -> Outcome:
    raised = msgspec.convert(event, Raised)
    if raised.type == "SystemExit":
        outcome = fault(Kind.EXIT, f"it exited with {raised.message}.", where=raised.where)
    else:
        outcome = endings.from_exception(raised)
    return dataclasses.replace(outcome, message=f"{lead}: {outcome.message}", raised=raised.type)


def _has_a_loop(pid: int | None, timeline: Timeline) -> bool:
    return any(loop.pid == pid for loop in timeline.streams.values())


def _used_tensorflow(pid: int, timeline: Timeline) -> bool:
    """A spawned worker imports TensorFlow along with the script, so that counts only if the script trained nowhere."""
    if _has_a_loop(pid, timeline):
        return True
    if timeline.training:
        return False
    return any(event["pid"] == pid for event in timeline.all("importing"))


def _good_endings(seen: Observation) -> list[ProbeEvent]:
    failed = {death["pid"] for death in seen.timeline.all("worker-died")}
    failed |= {pid for pid, _ in seen.crashes}
    return [ending for ending in seen.timeline.all("worker-ended") if ending["pid"] not in failed]


def _was_done_again(death: ProbeEvent, seen: Observation) -> bool:
    return any(ending["job"] == death["job"] and ending["t"] > death["t"] for ending in _good_endings(seen))


def _excuse_of_a_watchful_script(seen: Observation) -> str:
    timeline = seen.timeline
    if not timeline.last("checks-workers"):
        return ""
    trained_itself = _has_a_loop(timeline.main_pid, timeline)
    if trained_itself or _good_endings(seen):
        return "The script reads its workers' exit status, and its other work went well."
    return ""
