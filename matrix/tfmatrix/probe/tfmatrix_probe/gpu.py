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
        os.register_at_fork(after_in_child=_begin_forked)


def _begin_forked() -> None:
    """A forked process drops its parent's final checks, and reports only once it has taken a step."""
    steps.on_first_step.append(_report_at_the_end)


def _report_at_the_end() -> None:
    if _report not in steps.final_checks:
        steps.final_checks.insert(0, _report)


@harmless
def _after_step(stream: steps.Stream) -> None:
    """Most steps decide, so that an evaluation on the card between two steps on the CPU does not."""
    if stream.id not in _tallies:
        _tallies[stream.id] = _Tally()
        return
    tally = _tallies[stream.id]
    launched = kernels.count()
    tally.steps += 1
    if launched > tally.kernels:
        tally.steps_with_kernels += 1
    tally.kernels = launched
    is_on_card = 2 * tally.steps_with_kernels >= tally.steps
    stream.tell("on_card", is_on_card)
    stream.tell("off_card", not is_on_card)


def _note_cards_of_session(session: Any, stream: steps.Stream, metadata: Any) -> None:
    kinds = [device.device_type for device in session.list_devices()]
    _cards_of_sessions[stream.id] = kinds.count("GPU")


def _cards_seen_by_tensorflow() -> Optional[int]:
    """None where it has not looked for any yet."""
    tensorflow = sys.modules["tensorflow"]
    if not tensorflow.test.is_built_with_cuda():
        return 0
    context = backends.eager_context()
    if getattr(context, "_physical_devices", None) is not None:
        return len(context.get_visible_devices("GPU"))
    return max(_cards_of_sessions.values(), default=None)


def _cards_seen_by_jax() -> Optional[int]:
    bridge = sys.modules.get("jax._src.xla_bridge")
    started = getattr(bridge, "_backends", None)
    if not started:
        return None
    return int("cuda" in started)


def _cards_seen_by_torch() -> Optional[int]:
    is_built_with_cuda = sys.modules["torch"].version.cuda
    if is_built_with_cuda:
        return None
    return 0


def _cards_seen() -> Optional[int]:
    """None where it is not known."""
    backend = backends.in_use()
    if not backend:
        return None
    if backend == "jax":
        return _cards_seen_by_jax()
    if backend == "torch":
        return _cards_seen_by_torch()
    return _cards_seen_by_tensorflow()


def _peak_bytes() -> Optional[int]:
    tensorflow = sys.modules["tensorflow"]
    if tensorflow.__version__.startswith("1."):
        return _peak_bytes_in_tensorflow_1(tensorflow)
    get_memory_info = getattr(tensorflow.config.experimental, "get_memory_info", None)
    if not get_memory_info:
        return None
    return int(get_memory_info("GPU:0")["peak"])


def _peak_bytes_in_tensorflow_1(tensorflow: Any) -> int:
    from tensorflow.contrib.memory_stats import MaxBytesInUse

    # The allocator belongs to the process, so a graph of the probe's own can ask it.
    with tensorflow.Graph().as_default(), tensorflow.device("/GPU:0"), tensorflow.Session() as session:
        return int(session.run(MaxBytesInUse()))


@harmless
def _report_libraries() -> None:
    """They are sent at the first step as well, since a cell that hangs or crashes never reaches its end."""
    libraries = set()
    with open("/proc/self/maps", errors="replace") as lines:
        for line in lines:
            match = LIBRARY.search(line)
            if match:
                libraries.add(match.group(0))
    events.emit("gpu", libraries=sorted(libraries))


@harmless
def _report() -> None:
    _report_libraries()
    visible = _cards_seen()
    if visible is not None:
        events.emit("gpu", visible=visible)
    if visible and kernels.count() and backends.in_use() == "tensorflow":
        with steps.Covered(), kernels.Uncounted():
            peak = _peak_bytes()
        if peak is not None:
            events.emit("measure", name="gpu_peak_bytes", value=peak)
