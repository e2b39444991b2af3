"""What a GPU cell reports besides its count of kernels. Nothing here may start the GPU in a process that has not."""

import os
import re
import sys
from typing import Any, Dict, Optional

from tfmatrix_probe import backends, events, imports, kernels, placement, session_hooks, steps

LIBRARY = re.compile(
    r"/\S.*/lib(cu(da|dart|blas|blasLt|fft|rand|solver|sparse|dnn\w*|pti)|nccl|nvrtc|nvJitLink)\.so[.\d]*$"
)
harmless = events.harmless("the GPU")


class _Tally:
    """How many of a loop's steps launched a kernel."""

    def __init__(self) -> None:
        self.kernels = kernels.count()
        self.steps = 0
        self.steps_with_kernels = 0


_tallies: Dict[str, _Tally] = {}
_cards_of_sessions: Dict[str, int] = {}


def register() -> None:
    if not kernels.attach():
        events.emit("gpu", is_uncounted=True)
        return
    for name in backends.NAMES:
        imports.on_import(name, lambda module: _report_at_the_end())
    steps.on_first_step.append(_report_libraries)
    steps.on_training_step.append(_after_step)
    session_hooks.tracers.append(_note_cards_of_session)
    if events.job["watch"]:
        placement.register()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: steps.on_first_step.append(_report_at_the_end))


def _report_at_the_end() -> None:
    if _report not in steps.final_checks:
        steps.final_checks.insert(0, _report)


@harmless
def _after_step(stream: steps.Stream) -> None:
    """Most steps decide, so that an evaluation on the card between two steps on the CPU does not."""
    if stream.id not in _tallies:
        _tallies[stream.id] = _Tally()
        return
    tally, launched = _tallies[stream.id], kernels.count()
    tally.steps += 1
    tally.steps_with_kernels += launched > tally.kernels
    tally.kernels = launched
    is_on_card = 2 * tally.steps_with_kernels >= tally.steps
    stream.tell("on_card", is_on_card)
    stream.tell("off_card", not is_on_card)


def _note_cards_of_session(session: Any, stream: steps.Stream, metadata: Any) -> None:
    _cards_of_sessions[stream.id] = sum(device.device_type == "GPU" for device in session.list_devices())


def _cards_seen_by_tensorflow() -> Optional[int]:
    """None where it has not looked for any yet."""
    tensorflow = sys.modules["tensorflow"]
    if not tensorflow.test.is_built_with_cuda():
        return 0
    context: Any = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    if getattr(context, "_physical_devices", None) is not None:
        return len(context.get_visible_devices("GPU"))
    return max(_cards_of_sessions.values(), default=None)


def _cards_seen() -> Optional[int]:
    backend = backends.in_use()
    if backend == "jax":
        started = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None)
        return int("cuda" in started) if started else None
    if backend == "torch":
        return None if sys.modules["torch"].version.cuda else 0
    return _cards_seen_by_tensorflow() if backend else None


def _peak() -> Optional[int]:
    tensorflow = sys.modules["tensorflow"]
    if not tensorflow.__version__.startswith("1."):
        read = getattr(tensorflow.config.experimental, "get_memory_info", None)
        return int(read("GPU:0")["peak"]) if read else None
    from tensorflow.contrib.memory_stats import MaxBytesInUse

    # The allocator belongs to the process, so a graph of the probe's own can ask it.
    with tensorflow.Graph().as_default(), tensorflow.device("/GPU:0"), tensorflow.Session() as session:
        return int(session.run(MaxBytesInUse()))


@harmless
def _report_libraries() -> None:
    """Sent at the first step as well, since a cell that hangs or crashes never reaches its end."""
    with open("/proc/self/maps", errors="replace") as lines:
        libraries = {match.group(0) for match in map(LIBRARY.search, lines) if match}
    events.emit("gpu", libraries=sorted(libraries))


@harmless
def _report() -> None:
    _report_libraries()
    visible = _cards_seen()
    if visible is not None:
        events.emit("gpu", visible=visible)
    if visible and kernels.count() and backends.in_use() == "tensorflow":
        with steps.Covered(), kernels.Uncounted():
            peak = _peak()
        if peak is not None:
            events.emit("measure", name="gpu_peak_bytes", value=peak)
