"""Evidence that TensorFlow computed on the GPU. A CUDA context or reserved memory is none."""

import os
import re
import sys
from types import ModuleType
from typing import Any, Callable, List, Optional

from tfmatrix_probe import events, imports, session_hooks, steps

IDLE_PEAK = 1280
"""Bytes that TensorFlow's allocator hands out just to set a device up."""
NO_WORK = re.compile(r"= (NoOp|Const|HostConst|Identity|Placeholder|VariableV2|VarHandleOp|_\w+)\(")
LIBRARY = re.compile(
    r"/\S.*/lib(cu(da|dart|blas|blasLt|fft|rand|solver|sparse|dnn\w*|pti)|nccl|nvrtc|nvJitLink)\.so[.\d]*$"
)
harmless = events.harmless("the GPU")
_evidence: List[str] = []


def register() -> None:
    imports.on_import("tensorflow", lambda module: steps.final_checks.insert(0, report))
    imports.on_import("tensorflow.python.framework.ops", _watch_results)
    steps.on_first_step.append(_report_devices)
    session_hooks.tracers.append(_read_trace)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            after_in_child=lambda: steps.on_first_step.append(lambda: steps.final_checks.append(report))
        )


def _found(text: str) -> None:
    if not _evidence:
        _evidence.append(text)
        events.emit("gpu", evidence=text)


def _read_trace(metadata: Any) -> bool:
    for device in metadata.step_stats.dev_stats:
        for node in device.node_stats if "device:GPU:" in device.device else ():
            if node.timeline_label and not NO_WORK.search(node.timeline_label):
                _found("%s ran on %s" % (node.node_name, device.device))
    return not _evidence


@harmless
def _watch_results(module: ModuleType) -> None:
    """TensorFlow 2.0 to 2.4 cannot tell the allocator's peak, so there a result that is read from the GPU counts."""

    def make(original: Any) -> Callable[..., Any]:
        def read(self: Any) -> Any:
            if not _evidence and "device:GPU:" in self.backing_device:
                _found("a result was read from %s" % self.backing_device)
            return original(self)

        return read

    versions = sys.modules.get("tensorflow.python.framework.versions")
    if versions and re.match(r"2\.[0-4]\.", versions.__version__):
        imports.wrap(module._EagerTensorBase, "_numpy", make)


def _visible() -> int:
    tensorflow = sys.modules["tensorflow"]
    experimental = getattr(getattr(tensorflow, "config", None), "experimental", None)
    if hasattr(experimental, "get_visible_devices"):
        assert experimental
        return len(experimental.get_visible_devices("GPU"))
    from tensorflow.python.client import device_lib

    return sum(device.device_type == "GPU" for device in device_lib.list_local_devices())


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
def _report_devices() -> None:
    """Sent early as well, since a cell that hangs or crashes never reaches `report`."""
    with open("/proc/self/maps", errors="replace") as lines:
        libraries = {match.group(0) for match in map(LIBRARY.search, lines) if match}
    events.emit("gpu", libraries=sorted(libraries), variable=os.environ.get("CUDA_VISIBLE_DEVICES"))


@harmless
def report() -> None:
    if "tensorflow" not in sys.modules:
        return
    _report_devices()
    steps.thread.covered += 1
    visible = _visible()
    events.emit("gpu", visible=visible)
    peak = _peak() if visible else None
    if peak is not None:
        events.emit("measure", name="gpu_peak_bytes", value=peak)
        if peak > IDLE_PEAK:
            _found("its allocator's peak was %d bytes" % peak)
    steps.thread.covered -= 1
