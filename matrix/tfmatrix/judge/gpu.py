"""Whether a GPU cell's outcome is about the GPU at all."""

from collections.abc import Iterator

from tfmatrix.judge.causes import Diagnosis
from tfmatrix.model.attempt import Outcome, Telemetry
from tfmatrix.model.timeline import Timeline

HARDWARE_XIDS = {48, 64, 74, 79, 92, 95, 119, 120}
"""These say that the card is at fault. The others are raised by an application's own errors."""


def lost_card(telemetry: Telemetry | None) -> Outcome | None:
    if telemetry is None or not telemetry.lost:
        return None
    text = f"The {telemetry.card} stopped answering: {telemetry.lost}. Reset it or restart the host, then use --resume."
    return Outcome("error", "host", text, "host")


def unused(outcome: Outcome, timeline: Timeline, diagnosis: Diagnosis | None, given: str | None) -> Outcome | None:
    """A pass needs evidence of work on the GPU. A failure stands unless TensorFlow is known not to have seen one.

    `given` is the CUDA_VISIBLE_DEVICES with which the cell started.
    """
    reports = timeline.all("gpu")
    if any(report.get("evidence") for report in reports):
        return None
    variable = next((r["variable"] for r in reports if "variable" in r and r["variable"] != given), given)
    hidden = variable != given and variable is not None and variable.split(",")[0].strip() not in ("0", given)
    visible = [report["visible"] for report in reports if "visible" in report]
    fallback = diagnosis if diagnosis and diagnosis.rule.fallback else None
    if outcome.status != "pass" and not (hidden or fallback or (visible and not any(visible))):
        return None
    if hidden:
        why = f"the script set CUDA_VISIBLE_DEVICES to {variable!r} itself. Remove that line, and choose with --gpus"
    elif fallback:
        why = "it could not open the GPU"
    elif not timeline.last("imported"):
        why = "the script never imported TensorFlow"
    elif visible and not any(visible):
        why = "it saw no GPU. It may be a CPU build, or the script may hide the GPU"
    elif visible:
        why = "it saw the GPU, but put no work there. Look for tf.device('/CPU:0') in the script"
    else:
        why = "the process ended before the probe could ask it"
    also = (f"On the CPU it gave {outcome.kind}: {outcome.message}",) if outcome.status == "fail" else ()
    text = f"There is no evidence that TensorFlow computed on the GPU: {why}."
    return Outcome(
        "error", "gpu-unused", text, "gpu-unused", cause=fallback.cause if fallback and not hidden else None, notes=also
    )


def remarks(telemetry: Telemetry | None) -> Iterator[str]:
    if telemetry is None:
        return
    if reasons := sorted({reason for reading in telemetry.readings for reason in reading.throttled}):
        hottest = max((reading.temperature or 0 for reading in telemetry.readings), default=0)
        yield f"The card was throttled ({', '.join(reasons)}){f', and reached {hottest} °C' if hottest else ''}."
    if telemetry.xids:
        blame = "the hardware" if HARDWARE_XIDS & set(telemetry.xids) else "the application"
        yield f"The driver reported Xid {', '.join(map(str, dict.fromkeys(telemetry.xids)))}, which points to {blame}."
    if telemetry.other_processes:
        yield f"Other processes used the card meanwhile: {', '.join(map(str, telemetry.other_processes))}."
