"""Whether a GPU cell's outcome is about the GPU at all."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

from tfmatrix.judge.causes import Diagnosis
from tfmatrix.judge.findings import error
from tfmatrix.model.attempt import Cause, Outcome, Telemetry
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import ProbeEvent, Stream, Timeline
from tfmatrix.util import units

APPLICATION_XIDS = {13, 31, 43, 45, 68, 109}
"""An application's own error can raise these on a healthy card. NVIDIA's device plugin for Kubernetes lists them."""
MOST_LOOPS_NAMED = 3


def host_fault(telemetry: Telemetry | None) -> Outcome | None:
    """An error if the card or its driver failed, whatever the script did."""
    if telemetry is None:
        return None
    xids = [xid for xid in telemetry.xids if xid not in APPLICATION_XIDS]
    if telemetry.lost:
        problem = f"The {telemetry.card} stopped answering: {telemetry.lost}."
    elif xids:
        listed = _listed(dict.fromkeys(xids))
        problem = f"The driver reported Xid {listed} on the {telemetry.card}, a fault of the card or of its driver."
    else:
        return None
    return error(Kind.HOST, f"{problem} Reset it or restart the host, then use --resume.")


def remarks(telemetry: Telemetry | None) -> Iterator[str]:
    """Yield what happened to the card that is worth a note, and is no fault of the host."""
    if telemetry is None:
        return
    yield from _throttling(telemetry)
    xids = [xid for xid in telemetry.xids if xid in APPLICATION_XIDS]
    if xids:
        yield f"The driver reported Xid {_listed(dict.fromkeys(xids))}, which an application can cause."
    if telemetry.other_processes:
        yield f"Other processes used the card meanwhile: {_listed(telemetry.other_processes)}."


def _throttling(telemetry: Telemetry) -> Iterator[str]:
    reasons: set[str] = set()
    hottest = 0
    for reading in telemetry.readings:
        reasons.update(reading.throttled)
        if reading.temperature is not None:
            hottest = max(hottest, reading.temperature)
    if not reasons:
        return
    text = f"The card was throttled ({_listed(sorted(reasons))})"
    if hottest:
        text += f", and reached {hottest} °C"
    yield f"{text}."


def _listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


def _reported(timeline: Timeline, key: str) -> list[Any]:
    """What each of the probe's reports on the GPU said under this key."""
    return [report[key] for report in timeline.all("gpu") if key in report]


def _kernels(timeline: Timeline) -> int:
    counts = _reported(timeline, "kernels")
    if not counts:
        return 0
    return int(counts[-1])


def unused(outcome: Outcome, timeline: Timeline, diagnosis: Diagnosis | None) -> Outcome | None:
    """A pass needs a kernel. A failure without one stands, unless the script is known not to have seen the card."""
    if _kernels(timeline):
        return None
    fallback = _cause_of_fallback(diagnosis, timeline)
    never_had_the_card = _reported(timeline, "hidden_by") or fallback or _saw_no_card(timeline)
    if outcome.status != "pass" and not never_had_the_card:
        return None

    reason = _why_unused(timeline, has_fallen_back=fallback is not None)
    text = f"There is no evidence of work on the GPU, since the script launched no kernel. {reason}"
    notes = []
    if outcome.status == "fail":
        notes.append(f"On the CPU it gave {outcome.kind}: {outcome.message}")
    return dataclasses.replace(error(Kind.GPU_UNUSED, text), cause=fallback, notes=tuple(notes))


def _cause_of_fallback(diagnosis: Diagnosis | None, timeline: Timeline) -> Cause | None:
    """Why TensorFlow went on without the GPU. If the script hid the card itself, the warnings only follow from that."""
    if diagnosis is None or not diagnosis.rule.fallback:
        return None
    if _reported(timeline, "hidden_by"):
        return None
    return diagnosis.cause


def _saw_no_card(timeline: Timeline) -> bool:
    visible = _reported(timeline, "visible")
    return bool(visible) and not any(visible)


def _why_unused(timeline: Timeline, has_fallen_back: bool) -> str:
    hidden_by = _reported(timeline, "hidden_by")
    if hidden_by:
        return f"It set CUDA_VISIBLE_DEVICES to {hidden_by[0]!r} itself. Remove that line, and choose with --gpus."
    if has_fallen_back:
        return "It could not open the GPU."
    if _reported(timeline, "is_uncounted"):
        return "One of its processes could not count kernels. If the script sets LD_PRELOAD, make it add to it."
    if not timeline.has_imported_a_backend:
        return "It never imported TensorFlow."
    if _saw_no_card(timeline):
        return "It saw no GPU. The environment may hold a CPU build, or the script may hide the GPU."
    if _reported(timeline, "visible"):
        return (
            "It saw the GPU, but computed nothing there, and a copy to or from the card does not count."
            " If it should compute there, look for tf.device('/CPU:0') in the script."
        )
    return "It ran no operation there."


def _loops_with(fact: str, timeline: Timeline) -> list[Stream]:
    return [loop for loop in timeline.training if fact in loop.facts]


def basis(timeline: Timeline) -> str:
    """What a GPU cell's pass rests on."""
    kernels = _kernels(timeline)
    if not kernels:
        return ""
    launched = f"It launched {units.plural(kernels, 'kernel')}"
    on_card = _loops_with("on_card", timeline)
    off_card = _loops_with("off_card", timeline)
    if on_card and off_card:
        return f"{launched}, and only some of its training loops ran on the card."
    if on_card:
        return f"{launched}, and its steps ran on the card."
    if off_card:
        return f"{launched}, but trained on the CPU."
    return f"{launched}."


def work_on_the_cpu(timeline: Timeline) -> Iterator[str]:
    """Yield notes on the part of a GPU cell's training that did not run on the card."""
    if not _kernels(timeline):
        return
    for loop in _loops_with("off_card", timeline)[:MOST_LOOPS_NAMED]:
        steps = "The training steps"
        if loop.where:
            steps += f" at {loop.where}"
        yield f"{steps} launched no kernels: they ran on the CPU, and say nothing of the card."
    placement = _largest_placement(timeline)
    if placement and placement["on_cpu"]:
        counts = f"{placement['on_cpu']} of {placement['operations']}"
        kinds = _listed(placement["kinds"])
        share = _share_on_the_cpu(placement)
        yield f"{share:.0%} of a training step's operations stayed on the CPU ({counts}: {kinds})."


def _largest_placement(timeline: Timeline) -> ProbeEvent | None:
    return max(timeline.all("placement"), key=lambda placement: placement["operations"], default=None)


def _share_on_the_cpu(placement: ProbeEvent) -> float:
    return float(placement["on_cpu"] / placement["operations"])


def measures(timeline: Timeline) -> dict[str, float]:
    found: dict[str, float] = {}
    if _reported(timeline, "kernels"):
        found["gpu_kernels"] = _kernels(timeline)
    if placement := _largest_placement(timeline):
        found["cpu_operation_share"] = round(_share_on_the_cpu(placement), 3)
    return found
