"""In a GPU cell, counts which of one training step's operations TensorFlow kept on the CPU."""

import collections
import re
import sys
from typing import Any, List, Optional, Tuple

from tfmatrix_probe import backends, events, session_hooks, steps

NO_WORK = re.compile(
    r"_|NoOp|(Host)?Const|Identity|Placeholder|Variable|Var(Handle|IsInit)|ReadVariable|Shape|Reshape"
    r"|Switch|Merge|Assert|.*Iterator|.*Dataset|Optional|Queue"
)
"""Operations that compute nothing, and the reading of input, which belongs on the CPU."""
TRACED_KIND = re.compile(r"= (\w+)\(")
LEAST_OPERATIONS = 3
"""Fewer are no training step. XLA makes a step one operation, on one device."""
MOST_EAGER_OPERATIONS = 20000
Placed = Tuple[str, str]
"""An operation's kind, and its device."""
harmless = events.harmless("where operations run")
is_wanted = False
_is_collecting = False


def register() -> None:
    global is_wanted
    is_wanted = True
    session_hooks.tracers.append(_read_trace)
    steps.on_training_step.append(_eager.after_step)


def _report(stream: steps.Stream, placed: List[Placed]) -> None:
    operations = 0
    on_cpu: "collections.Counter[str]" = collections.Counter()
    for kind, device in placed:
        if NO_WORK.match(kind):
            continue
        operations += 1
        if "GPU" not in device:
            on_cpu[kind] += 1
    if operations >= LEAST_OPERATIONS:
        kinds = [kind for kind, _ in on_cpu.most_common(3)]
        events.emit("placement", id=stream.id, operations=operations, on_cpu=sum(on_cpu.values()), kinds=kinds)


def _read_trace(session: Any, stream: steps.Stream, metadata: Any) -> None:
    if not stream.trains or stream.count:
        return
    placed = []
    for device in metadata.step_stats.dev_stats:
        for node in device.node_stats:
            kind = TRACED_KIND.search(node.timeline_label)
            if kind:
                placed.append((kind.group(1), device.device))
    _report(stream, placed)


@harmless
def collect_graphs() -> None:
    """Call before a compiled function's first run, the only one in which TensorFlow tells how it placed the graph."""
    global _is_collecting
    context = backends.started_eager_context()
    summaries = sys.modules.get("tensorflow.python.ops.summary_ops_v2")
    script_collects = getattr(summaries, "_current_trace_context", None) is not None
    if hasattr(context, "enable_graph_collection") and not script_collects:
        context.enable_graph_collection()
        _is_collecting = True


def report_graphs(stream: Optional[steps.Stream]) -> None:
    """Call after that run, with its loop if it trained."""
    global _is_collecting
    if _is_collecting:
        _is_collecting = False
        _end_collecting(stream)


@harmless
def _end_collecting(stream: Optional[steps.Stream]) -> None:
    context = backends.started_eager_context()
    functions = context.export_run_metadata().function_graphs
    context.disable_graph_collection()
    placements = [_placement_of(function) for function in functions]
    if stream and placements:
        largest = max(placements, key=len)  # The others only set variables up.
        _report(stream, largest)


def _placement_of(function: Any) -> List[Placed]:
    placed = []
    for partition in function.partition_graphs:
        for node in partition.node:
            placed.append((node.op, node.device))
    return placed


class _EagerStep:
    """Listens to every operation between the first two steps of the first eager loop."""

    def __init__(self) -> None:
        self._stream: Optional[steps.Stream] = None
        self._placed: List[Placed] = []
        self._callbacks: Any = None

    @harmless
    def after_step(self, stream: steps.Stream) -> None:
        if self._stream is None and stream.source == "tape":
            self._stream = stream
            # The module came with TensorFlow 2.1.
            self._callbacks = sys.modules.get("tensorflow.python.framework.op_callbacks")
            if self._callbacks:
                self._callbacks.add_op_callback(self._hear)
        elif self._callbacks and stream is self._stream:
            callbacks = self._callbacks
            self._callbacks = None
            callbacks.remove_op_callback(self._hear)
            _report(stream, self._placed)

    def _hear(self, kind: Any, inputs: Any, attrs: Any, outputs: Any, op_name: Any = None, graph: Any = None) -> None:
        if graph is None and outputs and len(self._placed) < MOST_EAGER_OPERATIONS:
            if isinstance(kind, bytes):
                kind = kind.decode()
            self._placed.append((kind, outputs[0].device))


_eager = _EagerStep()
