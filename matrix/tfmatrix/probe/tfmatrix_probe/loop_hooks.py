"""Watches hand-written loops: `GradientTape`, and compiled functions."""

import sys
import threading
import time
import weakref
from types import ModuleType
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Optional, Tuple

from tfmatrix_probe import (
    compared,
    events,
    frames,
    imports,
    keras_calls,
    keras_models,
    one_shot,
    placement,
    profile,
    results,
    steps,
    tensors,
    weights,
)

FUNCTION_MODULES = (
    "def_function",
    "function",
    "polymorphic_function.polymorphic_function",
    "polymorphic_function.monomorphic_function",
    "polymorphic_function.concrete_function",
)
MOST_UNAPPLIED = 8
STEPS_THAT_READ_GRADIENTS = (0, 4, 64)
harmless = events.harmless("training loops")


class _Gradient(NamedTuple):
    loss: Any
    variables: List[Any]
    tunes_input: bool
    """It is taken for one variable while others are held fixed, as in an attack or in style transfer."""


class _Trace:
    """What a compiled function did while it was traced. A call that needs no tracing leaves this empty."""

    def __init__(self) -> None:
        self.gradients: List[_Gradient] = []
        self.optimizer: Any = None


class _Loop:
    """A stream, and the variables that it trains."""

    def __init__(self, source: str, gradients: List[_Gradient]) -> None:
        variables = []
        for gradient in gradients:
            variables += gradient.variables
        model = _model_that_holds(variables[0])
        self.first_variable = weakref.ref(variables[0])
        key = next(events.serial)
        self.stream = steps.stream(source, key, model=_id_of(model))
        self.output: Optional[int] = None
        """Which of a compiled step's results is its loss."""
        self.may_rise = False
        self._variables = [weakref.ref(each) for each in variables]
        self._statistics = [weakref.ref(each) for each in _statistics_of(model)]
        self.weights = weights.Watched(self.stream, self._read)
        one_shot.check()
        compared.trained(self.stream.id, variables)
        if all(gradient.tunes_input for gradient in gradients):
            self.stream.tell("tunes_input")

    def applied_by(self, optimizer: Any) -> None:
        self.stream.tell("applied")
        self.weights.optimizer = weakref.ref(optimizer)

    def _read(self) -> Optional[Iterable[weights.Weight]]:
        """A loop inside a function has freed its variables by the time the script ends."""
        variables = [held() for held in self._variables]
        if any(each is None for each in variables) or not tensors.is_eager():
            return None
        statistics = [held() for held in self._statistics]
        return weights.eager(variables, statistics)


class _Thread(threading.local):
    trace: Optional[_Trace] = None


class _AnyThread:
    newest_trace: Optional[_Trace] = None


_thread = _Thread()
_any_thread = _AnyThread()
_unapplied: List[_Loop] = []
"""The loops that have taken a gradient since an optimizer was last applied."""
_tapes: Dict[Tuple[frames.Site, int], _Loop] = {}
"""The eager loops, by the line that takes the gradient and the identity of its first variable."""
_functions: "weakref.WeakKeyDictionary[Any, _Loop]" = weakref.WeakKeyDictionary()
"""The compiled functions that train."""
_called: "weakref.WeakSet[Any]" = weakref.WeakSet()
"""In a GPU cell, the compiled functions that have had their first call."""
_predicting: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()
"""The compiled functions that call a model without training it, each with that model's id."""


def register() -> None:
    imports.on_import("tensorflow.python.eager.backprop", _attach_tape)
    for name in FUNCTION_MODULES:
        imports.on_import("tensorflow.python.eager." + name, _attach_function)


def is_in_a_function() -> bool:
    return _thread.trace is not None


def _current_trace() -> Optional[_Trace]:
    """A distribution strategy traces each replica in a thread of its own, while the caller's thread waits."""
    if _thread.trace is None and "Replica" in type(threading.current_thread()).__name__:
        return _any_thread.newest_trace
    return _thread.trace


def applied_by(optimizer: Any) -> None:
    trace = _current_trace()
    if trace is not None:
        trace.optimizer = optimizer
    while _unapplied:
        _unapplied.pop().applied_by(optimizer)


def _model_that_holds(variable: Any) -> Any:
    """The Keras model with this weight, among the names that the script's frames can see."""
    for frame in frames.outwards(sys._getframe()):
        if not frames.is_users(frame.f_code.co_filename):
            continue
        values = list(frames.variables(frame).values())
        values += frame.f_globals.values()
        for value in values:
            if _is_a_built_model(value) and any(each is variable for each in value.weights):
                return value
    return None


def _is_a_built_model(value: Any) -> bool:
    return hasattr(type(value), "train_on_batch") and getattr(value, "built", False)


def _id_of(model: Any) -> str:
    if not model:
        return ""
    return keras_models.id_of(model)


def _statistics_of(model: Any) -> List[Any]:
    """The weights that change without learning."""
    if not model:
        return []
    _, others = keras_models.split_weights(model)
    return others


@harmless
def _attach_tape(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def gradient(self: Any, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
            taken = None
            if not steps.thread.covered:
                taken = _before_gradient(self, target, sources)
            result = original(self, target, sources, *args, **kwargs)
            if taken:
                _after_gradient(taken, result)
            return result

        return gradient

    if hasattr(module, "GradientTape"):
        imports.wrap(module.GradientTape, "gradient", make)
    imports.wrap(module, "implicit_val_and_grad", _watched_implicit_gradients)


def _watched_implicit_gradients(original: Any) -> Callable[..., Any]:
    """`tfe.implicit_gradients` is made from this. It turns a function into one that gives a loss and its gradients."""

    def implicit_val_and_grad(function: Any) -> Callable[..., Any]:
        with_gradients = original(function)

        def watched(*args: Any, **kwargs: Any) -> Any:
            loss, pairs = with_gradients(*args, **kwargs)
            if pairs and not steps.thread.covered:
                taken = _Gradient(loss, [variable for _, variable in pairs], tunes_input=False)
                _after_gradient(taken, [gradient for gradient, _ in pairs])
            return loss, pairs

        return watched

    return implicit_val_and_grad


@harmless
def _before_gradient(tape: Any, target: Any, sources: Any) -> Optional[_Gradient]:
    variables = [each for each in tensors.flatten(sources) if hasattr(each, "assign_sub")]
    if not variables:
        return None  # This is a saliency map or a gradient penalty, and no training step.
    can_list_variables = tape._tape is not None and hasattr(tape, "watched_variables")
    tunes_input = len(variables) == 1 and can_list_variables and len(tape.watched_variables()) > 1
    return _Gradient(target, variables, tunes_input)


@harmless
def _after_gradient(taken: _Gradient, result: Any) -> None:
    if not tensors.is_eager():
        trace = _current_trace()
        if trace is not None:
            trace.gradients.append(taken)
        return

    first_variable = taken.variables[0]
    key = (frames.call_site(), id(first_variable))
    loop = _tapes.get(key)
    if loop is None or loop.first_variable() is not first_variable:
        loop = _tapes[key] = _Loop("tape", [taken])
    if loop not in _unapplied:
        _unapplied.append(loop)
        del _unapplied[:-MOST_UNAPPLIED]

    if loop.stream.count in STEPS_THAT_READ_GRADIENTS:
        loop.stream.tell("zero_gradients", _are_all_zero(result))
    loss = None
    if hasattr(taken.loss, "numpy"):
        loss = tensors.scalar(taken.loss)
    loop.weights.look_if_due(loss)
    loop.stream.step(loss, waited=steps.take_wait())


def _are_all_zero(gradients: Any) -> bool:
    for gradient in tensors.flatten(gradients):
        if gradient is None:
            continue
        dense = getattr(gradient, "values", gradient)
        if dense.numpy().any():
            return False
    return True


@harmless
def _attach_function(module: ModuleType) -> None:
    names = ["ConcreteFunction"]
    if not module.__name__.endswith(".function"):  # That module's `Function` is not tf.function's.
        names.append("Function")
    for name in names:
        if name in vars(module):
            imports.wrap(vars(module)[name], "__call__", _watched_function)


def _watched_function(original: Any) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        function = args[0]
        if getattr(function, "_jit_compile", None) or getattr(function, "_experimental_compile", None):
            steps.process.has_xla_function = True
        if steps.thread.covered:
            if steps.on_main_thread():
                steps.process.ticks += 1
            return original(*args, **kwargs)
        if _current_trace() is not None:
            return original(*args, **kwargs)

        trace = _Trace()
        _thread.trace = _any_thread.newest_trace = trace
        keras_calls.thread.traced_model = None
        if placement.is_wanted and function not in _called:
            _called.add(function)
            placement.collect_graphs()
        began = time.perf_counter()
        try:
            result = original(*args, **kwargs)
        finally:
            _thread.trace = _any_thread.newest_trace = None
        _after_call(function, result, trace, began)
        return result

    return call


@harmless
def _after_call(function: Any, result: Any, trace: _Trace, began: float) -> None:
    if not tensors.is_eager():
        return
    outputs = tensors.flatten(result)
    if trace.gradients:
        _note_training(function, outputs, trace)
    loop = _functions.get(function)
    if loop is None:
        placement.report_graphs(None)
        _after_other_call(function, outputs, began)
        return

    placement.report_graphs(loop.stream)
    waited = steps.take_wait()
    loss = None
    if loop.output is not None:
        loss = tensors.scalar(outputs[loop.output])
    loop.stream.step(loss, began - waited, waited=waited, may_rise=loop.may_rise)
    loop.weights.look_if_due(loss)
    if not waited:
        profile.after_step(loop.stream)


def _note_training(function: Any, outputs: List[Any], trace: _Trace) -> None:
    gradients = trace.gradients
    if function not in _functions:
        loop = _functions[function] = _Loop("function", gradients)
        loop.output = _index_of(gradients[-1].loss, outputs)
        is_guessed = loop.output is None
        if is_guessed:
            loop.output = _index_of_only_scalar(outputs)
        first_variables = {id(each.variables[0]) for each in gradients}
        loop.may_rise = is_guessed or len(first_variables) > 1
    if trace.optimizer is not None:
        _functions[function].applied_by(trace.optimizer)


def _after_other_call(function: Any, outputs: List[Any], began: float) -> None:
    """What a function that calls a model returns is a prediction. Of several scalars, some may be metrics."""
    site = frames.call_site()
    if keras_calls.thread.traced_model:
        _predicting[function] = keras_calls.thread.traced_model
    if function in _predicting:
        judged = outputs
        if len(outputs) > 1:
            judged = [each for each in outputs if getattr(each, "ndim", 0) > 0]
        results.predictions(_predicting[function], judged, site)
    steps.call("function", site, began)


def _index_of(loss: Any, outputs: List[Any]) -> Optional[int]:
    """Which result of a compiled step is the tensor that it took the gradient of."""
    graph = getattr(loss, "graph", None)
    traced_outputs = getattr(graph, "outputs", ())
    for index, tensor in zip(_indices_of_tensors(outputs), traced_outputs):
        while tensor is not loss and tensor.op.type == "Identity":
            tensor = tensor.op.inputs[0]
        if tensor is loss:
            return index
    return None


def _index_of_only_scalar(outputs: List[Any]) -> Optional[int]:
    scalars = []
    for index in _indices_of_tensors(outputs):
        tensor = outputs[index]
        if not tensor.shape.ndims and tensor.dtype.is_floating:
            scalars.append(index)
    if len(scalars) != 1:
        return None
    return scalars[0]


def _indices_of_tensors(outputs: List[Any]) -> List[int]:
    return [index for index, value in enumerate(outputs) if hasattr(value, "numpy")]
