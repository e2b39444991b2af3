"""Finds an `Estimator.evaluate` that cannot end: it was given no steps, and its input repeats for ever."""

import inspect
import threading
from types import ModuleType
from typing import Any, Callable, List, Optional

from tfmatrix_probe import events, frames, imports

ESTIMATORS = ("tensorflow.python.estimator", "tensorflow_estimator.python.estimator")
KEEP_THE_LENGTH = ("Map", "ParallelMap", "Batch", "PaddedBatch", "Shuffle", "Prefetch", "Options", "Optimize", "Model")
"""A dataset of one of these kinds is endless if its input is. Of any other kind, nothing is assumed."""
harmless = events.harmless("Estimator")


class _Thread(threading.local):
    inputs: Optional[List[bool]] = None
    """Inside an evaluation that has no other way to stop, whether each of its inputs is endless."""


_thread = _Thread()


def register() -> None:
    for package in ESTIMATORS:
        imports.on_import("%s.estimator" % package, _attach_estimator)
        imports.on_import("%s.inputs.queues.feeding_functions" % package, _attach_arrays)
    imports.on_import("tensorflow.python.data.ops.dataset_ops", _attach_datasets)
    imports.on_import("tensorflow.python.training.evaluation", _attach_evaluation)


@harmless
def _attach_estimator(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def evaluate(self: Any, input_fn: Any, steps: Any = None, hooks: Any = None, *args: Any, **kwargs: Any) -> Any:
            if steps is None and not hooks:
                _thread.inputs = []
            try:
                return original(self, input_fn, steps, hooks, *args, **kwargs)
            finally:
                _thread.inputs = None

        return evaluate

    imports.wrap(module.Estimator, "evaluate", make)


def _noting(is_endless: Callable[..., bool]) -> Callable[[Any], Callable[..., Any]]:
    """For `imports.wrap`, on a function that opens an input."""

    def make(original: Any) -> Callable[..., Any]:
        def opening(*args: Any, **kwargs: Any) -> Any:
            if _thread.inputs is not None:
                _thread.inputs.append(bool(harmless(is_endless)(*args, **kwargs)))
            return original(*args, **kwargs)

        return opening

    return make


@harmless
def _attach_arrays(module: ModuleType) -> None:
    """`numpy_input_fn` and `pandas_input_fn` both call this."""
    imports.wrap(module, "_enqueue_data", _noting(lambda *args, **kwargs: kwargs.get("num_epochs", 1) is None))


@harmless
def _attach_datasets(module: ModuleType) -> None:
    for owner in filter(inspect.isclass, (vars(module).get("Dataset"), vars(module).get("DatasetV1"))):
        for method in ("make_one_shot_iterator", "make_initializable_iterator"):
            for name in (method, "_" + method):
                imports.wrap(owner, name, _noting(lambda dataset, *args, **kwargs: _repeats_for_ever(dataset)))


def _repeats_for_ever(dataset: Any) -> bool:
    from tensorflow.python.framework import tensor_util

    kind = type(dataset).__name__.lstrip("_").replace("Dataset", "")
    if kind == "V1Adapter":
        return _repeats_for_ever(dataset._dataset)
    if kind == "Repeat" and tensor_util.constant_value(dataset._count) == -1:
        return True
    return kind in (*KEEP_THE_LENGTH, "Repeat") and _repeats_for_ever(dataset._input_dataset)


@harmless
def _attach_evaluation(module: ModuleType) -> None:
    """By the time of this call, the graph is whole."""

    def make(original: Any) -> Callable[..., Any]:
        def evaluate_once(*args: Any, **kwargs: Any) -> Any:
            if not _cannot_end():
                return original(*args, **kwargs)
            events.emit("endless-evaluation", where=frames.where(frames.call_site()), is_running=True)
            try:
                return original(*args, **kwargs)
            finally:
                events.emit("endless-evaluation", is_running=False)

        return evaluate_once

    imports.wrap(module, "_evaluate_once", make)


@harmless
def _cannot_end() -> bool:
    """A queue that counts its epochs, or Python code in the graph, could end it after all."""
    if not _thread.inputs or not all(_thread.inputs):
        return False
    from tensorflow.python.framework import ops

    graph = ops.get_default_graph().as_graph_def()
    operations = [node.op for node in graph.node]
    operations += [node.op for function in graph.library.function for node in function.node_def]
    return not any("CountUpTo" in each or "PyFunc" in each for each in operations)
