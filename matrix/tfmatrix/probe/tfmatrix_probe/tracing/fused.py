"""Finds a fault that exists only in compiled code, which running eagerly or asking for every value would undo.

The computation is cut short after one layer or operation, compiled, and held against its plain result. All that lies
before the cut is still fused as usual.
"""

import contextlib
import re
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from tfmatrix_probe import frames
from tfmatrix_probe.tracing import exchange, layers, operations, values, window

CANNOT_BE_REPEATED = re.compile(r"Random|Rng|Dropout|Multinomial|Truncated|Iterator|PyFunc|Queue|Timestamp")
CHANGES_STATE = re.compile(r"Assign|Scatter|Apply")
HOLDS_NO_RESULT = ("Const", "Placeholder", "Identity", "ReadVariableOp", "NoOp")
ROUNDING = {"float16": 1e-2, "bfloat16": 8e-2}
Run = Callable[[List[Any]], Any]
"""The computation, as a function of its tensors."""


class Compiling(NamedTuple):
    """How the script's own call is compiled, which decides what is fused."""

    with_xla: bool
    specs: Any
    """Those of its inputs, or None if it is compiled for the exact shapes that it gets."""

    def spec_of(self, tensor: Any) -> Any:
        shape = list(tensor.shape)
        shapes = [getattr(spec, "shape", None) for spec in values.leaves(self.specs)]
        leaves_the_batch_open = any(each is not None and each.rank and each.as_list()[0] is None for each in shapes)
        if shape and leaves_the_batch_open:
            shape[0] = None
        return window.tensorflow().TensorSpec(shape, tensor.dtype)


@window.harmless
def look(function: Callable[..., Any], args: Any, kwargs: Any, how: Compiling, may_change_state: bool) -> None:
    """A layer may change its own statistics when it runs again. Any other change would derail the script."""
    if exchange.side() == "good" or window.state.has_seen_a_difference:
        return
    tf = window.tensorflow()
    flat = values.leaves((args, kwargs))
    places = [place for place, leaf in enumerate(flat) if type(leaf).__name__ in ("EagerTensor", "ndarray")]
    tensors = [tf.convert_to_tensor(flat[place]) for place in places]

    def run(given: List[Any]) -> Any:
        filled = list(flat)
        for place, tensor in zip(places, given):
            filled[place] = tensor
        own_args, own_kwargs = tf.nest.pack_sequence_as((args, kwargs), filled)
        return function(*own_args, **own_kwargs)

    with window.paused():
        _Search(run, tensors, how).look(may_change_state)


def first_apart(count: int, error_at: Callable[[int], float]) -> Optional[Tuple[int, float]]:
    """A cut that is wrong while the cut before is right, with its error. The whole is known to be wrong."""
    right = -1
    wrong = count
    error = 0.0
    while wrong - right > 1:
        middle = (right + wrong) // 2
        found = error_at(middle)
        if found:
            wrong, error = middle, found
        else:
            right = middle
    if wrong == count:
        return None
    return wrong, error


def error_beyond_rounding(ours: Any, plain: Any, rounding: float = exchange.NOTICEABLE) -> float:
    largest = 0.0
    for our_value, plain_value in zip(values.leaves(ours), values.leaves(plain)):
        our_array = exchange.as_array(our_value)
        if our_array is not None:
            largest = max(largest, exchange.error_between(our_array, exchange.as_array(plain_value)) or 0.0)
    return largest if largest > rounding else 0.0


class _Search:
    def __init__(self, run: Run, tensors: List[Any], how: Compiling) -> None:
        self._run = run
        self._tensors = tensors
        self._how = how
        self._rounding = exchange.NOTICEABLE

    def look(self, may_change_state: bool) -> None:
        whole = self._compiled(self._run)
        kinds = " ".join(_kinds_of_operations(whole.graph))
        if CANNOT_BE_REPEATED.search(kinds) or (CHANGES_STATE.search(kinds) and not may_change_state):
            return
        for operation in whole.graph.get_operations():
            for output in operation.outputs:
                self._rounding = max(self._rounding, ROUNDING.get(output.dtype.name, 0))
        with _collecting() as of_layers:
            eager = self._run(self._tensors)
        error = error_beyond_rounding(whole(self._tensors), eager, self._rounding)
        if not error:
            return
        found = self._among_layers(of_layers) or self._among_operations(whole.graph)
        if found is None:
            found = {"error": error, "line": frames.where(frames.call_site())}
        exchange.report_fused(**found)

    def _compiled(self, run: Run, with_xla: Optional[bool] = None) -> Any:
        tf = window.tensorflow()
        if with_xla is None:
            with_xla = self._how.with_xla
        options = {"jit_compile": True} if with_xla else {}
        return tf.function(run, **options).get_concrete_function(list(map(self._how.spec_of, self._tensors)))

    def _among_layers(self, of_layers: Sequence[Tuple[Dict[str, Any], Any]]) -> Optional[Dict[str, Any]]:
        def error_at(cut: int) -> float:
            def run(tensors: List[Any]) -> Any:
                with _collecting() as outputs:
                    self._run(tensors)
                return outputs[cut][1]

            return error_beyond_rounding(self._compiled(run)(self._tensors), of_layers[cut][1], self._rounding)

        apart = first_apart(len(of_layers), error_at)
        if apart is None:
            return None
        cut, error = apart
        return dict(of_layers[cut][0], error=error)

    def _among_operations(self, graph: Any) -> Optional[Dict[str, Any]]:
        tf = window.tensorflow()
        cuts = [each for each in graph.get_operations() if each.outputs and each.type not in HOLDS_NO_RESULT]
        cuts = [each for each in cuts if each.outputs[0].dtype not in (tf.resource, tf.variant, tf.string)]

        def returning(chosen: List[Any]) -> Run:
            def run(tensors: List[Any]) -> Any:
                self._run(tensors)
                own_graph = tf.compat.v1.get_default_graph()
                return [own_graph.get_tensor_by_name(each.outputs[0].name) for each in chosen]

            return run

        with _without_grappler():
            plain = self._compiled(returning(cuts), with_xla=False)(self._tensors)

        def error_at(cut: int) -> float:
            compiled = self._compiled(returning([cuts[cut]]))
            return error_beyond_rounding(compiled(self._tensors), plain[cut], self._rounding)

        apart = first_apart(len(cuts), error_at)
        if apart is None:
            return None
        cut, error = apart
        return dict(facts_of(cuts[cut]), error=error)


def facts_of(operation: Any) -> Dict[str, Any]:
    fed_by = [tensor.op.type for tensor in operation.inputs if tensor.op.type not in HOLDS_NO_RESULT]
    line = operations.line_of(operation) or frames.where(frames.call_site())
    return {"op": operation.type, "fed_by": fed_by, "line": line}


def _kinds_of_operations(graph: Any) -> Iterator[str]:
    definition = graph.as_graph_def()
    for node in definition.node:
        yield node.op
    for function in definition.library.function:
        for node in function.node_def:
            yield node.op


@contextlib.contextmanager
def _collecting() -> Iterator[List[Tuple[Dict[str, Any], Any]]]:
    collected: List[Tuple[Dict[str, Any], Any]] = []
    layers.state.collected = collected
    try:
        yield collected
    finally:
        layers.state.collected = None


@contextlib.contextmanager
def _without_grappler() -> Iterator[None]:
    optimizer = window.tensorflow().config.optimizer
    before = optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        optimizer.set_experimental_options({"disable_meta_optimizer": before})
