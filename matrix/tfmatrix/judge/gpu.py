"""Whether a GPU cell's outcome is about the GPU at all."""

from collections.abc import Iterator
from typing import Any

from tfmatrix.judge.causes import Diagnosis
from tfmatrix.model.attempt import Outcome, Telemetry
from tfmatrix.model.timeline import Stream, Timeline
from tfmatrix.util import units

APPLICATION_XIDS = {13, 31, 43, 45, 68, 109}
"""An application's own error can raise these on a healthy card. NVIDIA's device plugin for Kubernetes lists them."""


def host_fault(telemetry: Telemetry | None) -> Outcome | None:
    if telemetry is None:
        return None
    if telemetry.lost:
        problem = f"The {telemetry.card} stopped answering: {telemetry.lost}."
    elif xids := [xid for xid in dict.fromkeys(telemetry.xids) if xid not in APPLICATION_XIDS]:
        listed = ", ".join(map(str, xids))
        problem = f"The driver reported Xid {listed} on the {telemetry.card}, a fault of the card or of its driver."
    else:
        return None
    return Outcome("error", "host", f"{problem} Reset it or restart the host, then use --resume.", "host")


def _reported(timeline: Timeline, key: str) -> list[Any]:
    return [report[key] for report in timeline.all("gpu") if key in report]


def kernels(timeline: Timeline) -> int:
    return int(_reported(timeline, "kernels")[-1]) if _reported(timeline, "kernels") else 0


def unused(outcome: Outcome, timeline: Timeline, diagnosis: Diagnosis | None) -> Outcome | None:
    """A pass needs a kernel. A failure without one stands, unless the script is known not to have seen the card."""
    if kernels(timeline):
        return None
    hidden_by, visible = _reported(timeline, "hidden_by"), _reported(timeline, "visible")
    saw_no_card = bool(visible) and not any(visible)
    fallback = diagnosis if diagnosis and diagnosis.rule.fallback and not hidden_by else None
    if outcome.status != "pass" and not (hidden_by or fallback or saw_no_card):
        return None
    if hidden_by:
        why = f"It set CUDA_VISIBLE_DEVICES to {hidden_by[0]!r} itself. Remove that line, and choose with --gpus."
    elif fallback:
        why = "It could not open the GPU."
    elif _reported(timeline, "is_uncounted"):
        why = "One of its processes could not count kernels. If the script sets LD_PRELOAD, make it add to it."
    elif not timeline.has_imported_a_backend:
        why = "It never imported TensorFlow."
    elif saw_no_card:
        why = "It saw no GPU. The environment may hold a CPU build, or the script may hide the GPU."
    elif visible:
        why = "It saw the GPU, but put no work there; copies are none. Look for tf.device('/CPU:0') in the script."
    else:
        why = "It ran no operation there."
    also = (f"On the CPU it gave {outcome.kind}: {outcome.message}",) if outcome.status == "fail" else ()
    text = f"There is no evidence of work on the GPU, since the script launched no kernel. {why}"
    return Outcome("error", "gpu-unused", text, "gpu-unused", cause=fallback.cause if fallback else None, notes=also)


def _loops_with(fact: str, timeline: Timeline) -> list[Stream]:
    return [loop for loop in timeline.training if fact in loop.facts]


def basis(timeline: Timeline) -> str:
    """What a GPU cell's pass rests on."""
    if not kernels(timeline):
        return ""
    launched = f"It launched {units.plural(kernels(timeline), 'kernel')}"
    on_card, off_card = _loops_with("on_card", timeline), _loops_with("off_card", timeline)
    if on_card and off_card:
        return f"{launched}, and only some of its training loops ran on the card."
    if on_card or off_card:
        return f"{launched}, and its steps ran on the card." if on_card else f"{launched}, but trained on the CPU."
    return f"{launched}."


def work_on_the_cpu(timeline: Timeline) -> Iterator[str]:
    if not kernels(timeline):
        return
    for loop in _loops_with("off_card", timeline)[:3]:
        at = f" at {loop.where}" if loop.where else ""
        yield f"The training steps{at} launched no kernels: they ran on the CPU, and say nothing of the card."
    if placed := _largest_placement(timeline):
        on_cpu, operations = placed["on_cpu"], placed["operations"]
        if on_cpu:
            share, kinds = f"{on_cpu / operations:.0%}", ", ".join(placed["kinds"])
            yield f"{share} of a training step's operations stayed on the CPU ({on_cpu} of {operations}: {kinds})."


def _largest_placement(timeline: Timeline) -> dict[str, Any] | None:
    return max(timeline.all("placement"), key=lambda each: each["operations"], default=None)


def measures(timeline: Timeline) -> Iterator[tuple[str, float]]:
    if _reported(timeline, "kernels"):
        yield "gpu_kernels", kernels(timeline)
    if placed := _largest_placement(timeline):
        yield "cpu_operation_share", round(placed["on_cpu"] / placed["operations"], 3)


def remarks(telemetry: Telemetry | None) -> Iterator[str]:
    if telemetry is None:
        return
    if reasons := sorted({reason for reading in telemetry.readings for reason in reading.throttled}):
        hottest = max((reading.temperature or 0 for reading in telemetry.readings), default=0)
        yield f"The card was throttled ({', '.join(reasons)}){f', and reached {hottest} °C' if hottest else ''}."
    if xids := [xid for xid in dict.fromkeys(telemetry.xids) if xid in APPLICATION_XIDS]:
        yield f"The driver reported Xid {', '.join(map(str, xids))}, which an application can cause."
    if telemetry.other_processes:
        yield f"Other processes used the card meanwhile: {', '.join(map(str, telemetry.other_processes))}."
