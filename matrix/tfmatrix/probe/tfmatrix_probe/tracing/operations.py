"""Traces the eager operations that the script's own code calls, which names a place where there is no layer."""

import sys
from types import FrameType, ModuleType
from typing import Any, Optional

from tfmatrix_probe import frames
from tfmatrix_probe.tracing import exchange, layers, window

MOST_OPERATIONS = 2000
MOST_ELEMENTS = 2**22
ONLY_HAND_ON = ("Identity", "ReadVariableOp", "Shape", "_EagerConst")


@window.harmless
def attach(tensorflow: ModuleType) -> None:
    callbacks = sys.modules.get("tensorflow.python.framework.op_callbacks")
    if callbacks and window.is_eager():
        callbacks.add_op_callback(_after_operation)


def _after_operation(
    kind: Any, inputs: Any, attributes: Any, outputs: Any, op_name: Any = None, graph: Any = None
) -> None:
    is_updating = bool(window.before_the_next_pass)
    if graph is None and window.is_open() and not is_updating and not layers.is_inside_one_piece():
        if isinstance(kind, bytes):
            kind = kind.decode()
        _meet(kind, inputs, outputs, sys._getframe(1))


@window.harmless
def _meet(kind: str, inputs: Any, outputs: Any, caller: FrameType) -> None:
    line = _scripts_line(caller)
    if line is None or kind in ONLY_HAND_ON or not outputs or window.nth("operation") > MOST_OPERATIONS:
        return
    with window.paused():
        ours = exchange.as_array(outputs[0])
        if ours is None or ours.size > MOST_ELEMENTS:
            return
        key = (line, kind, window.nth("operation", line, kind))
        input_errors = [0.0]
        inputs_finite = True
        for number, array in enumerate(map(exchange.as_array, inputs)):
            if array is not None and array.size <= MOST_ELEMENTS:
                input_errors.append(exchange.error_between(array, exchange.theirs((key, number), array)) or 0.0)
                inputs_finite = inputs_finite and exchange.is_finite(array)
        error = exchange.error_between(ours, exchange.theirs(key, ours))
        parents = [str(layer.name) for layer in layers.open_layers]
        facts = {"inputs_error": max(input_errors), "inputs_finite": inputs_finite, "precision": outputs[0].dtype.name}
        exchange.report("operation", ours, error, op=kind, line=line, parents=parents, **facts)


def _scripts_line(caller: FrameType) -> Optional[str]:
    """None for an operation that Keras runs for its own ends."""
    for frame in frames.outwards(caller):
        if frames.is_users(frame.f_code.co_filename):
            return frames.describe(frame.f_code.co_filename, frame.f_lineno)
        if "keras" in str(frame.f_globals.get("__name__")):
            break
    return None


def line_of(operation: Any) -> str:
    """The script's line that put an operation into a graph."""
    for frame in reversed(list(operation.traceback or ())):
        filename, line = tuple(frame)[:2]
        if frames.is_users(filename):
            return frames.describe(filename, line)
    return ""
