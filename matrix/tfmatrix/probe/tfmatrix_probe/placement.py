"""In a GPU cell, counts which of one training step's operations TensorFlow kept on the CPU."""

import collections
import re
import sys
from typing import Any, List, Optional, Tuple

from tfmatrix_probe import events, session_hooks, steps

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
is_wanted = [False]
_is_collecting = [False]


def register() -> None:
    is_wanted[0] = True
    session_hooks.tracers.append(_read_trace)
    steps.on_training_step.append(_eager.after_step)


def _report(stream: steps.Stream, placed: List[Placed]) -> None:
    working = [(kind, device) for kind, device in placed if not NO_WORK.match(kind)]
    on_cpu = collections.Counter(kind for kind, device in working if "GPU" not in device)
    if len(working) >= LEAST_OPERATIONS:
        kinds = [kind for kind, _ in on_cpu.most_common(3)]
        events.emit("placement", id=stream.id, operations=len(working), on_cpu=sum(on_cpu.values()), kinds=kinds)


def _read_trace(session: Any, stream: steps.Stream, metadata: Any) -> None:
    if stream.trains and not stream.count:
        nodes = ((node, device.device) for device in metadata.step_stats.dev_stats for node in device.node_stats)
        kinds = ((TRACED_KIND.search(node.timeline_label), device) for node, device in nodes)
        _report(stream, [(kind.group(1), device) for kind, device in kinds if kind])


def _started_context() -> Any:
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    return context if getattr(context, "_context_handle", None) is not None else None


@harmless
def collect_graphs() -> None:
    """Call before a compiled function's first run, the only one in which TensorFlow tells how it placed the graph."""
    context = _started_context()
    summaries = sys.modules.get("tensorflow.python.ops.summary_ops_v2")
    script_collects = getattr(summaries, "_current_trace_context", None) is not None
    if hasattr(context, "enable_graph_collection") and not script_collects:
        context.enable_graph_collection()
        _is_collecting[0] = True


def report_graphs(stream: Optional[steps.Stream]) -> None:
    """Call after that run, with its loop if it trained."""
    if _is_collecting[0]:
        _is_collecting[0] = False
        _end_collecting(stream)


@harmless
def _end_collecting(stream: Optional[steps.Stream]) -> None:
    context = _started_context()
    functions = context.export_run_metadata().function_graphs
    context.disable_graph_collection()
    placed = [[(node.op, node.device) for part in each.partition_graphs for node in part.node] for each in functions]
    if stream and placed:
        _report(stream, max(placed, key=len))  # the others only set variables up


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
            self._callbacks = sys.modules.get("tensorflow.python.framework.op_callbacks")  # from TensorFlow 2.1
            if self._callbacks:
                self._callbacks.add_op_callback(self._hear)
        elif self._callbacks and stream is self._stream:
            callbacks, self._callbacks = self._callbacks, None
            callbacks.remove_op_callback(self._hear)
            _report(stream, self._placed)

    def _hear(self, kind: Any, inputs: Any, attrs: Any, outputs: Any, op_name: Any = None, graph: Any = None) -> None:
        if graph is None and outputs and len(self._placed) < MOST_EAGER_OPERATIONS:
            self._placed.append((kind.decode() if isinstance(kind, bytes) else kind, outputs[0].device))


_eager = _EagerStep()
