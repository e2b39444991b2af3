"""Watches hand-written loops: `GradientTape`, and compiled functions."""

import sys
import threading
import time
import weakref
from types import ModuleType
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Optional, Tuple

from tfmatrix_probe import (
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
        variables = [each for gradient in gradients for each in gradient.variables]
        model = _model_that_holds(variables[0])
        self.first_variable = weakref.ref(variables[0])
        self.stream = steps.stream(source, next(events.serial), model=keras_models.id_of(model) if model else "")
        self.output: Optional[int] = None
        self.may_rise = False
        self._variables = [weakref.ref(each) for each in variables]
        self._statistics = [weakref.ref(each) for each in keras_models.split_weights(model)[1]] if model else []
        self.weights = weights.Watched(self.stream, self._read)
        one_shot.check()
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
        return weights.eager(variables, [held() for held in self._statistics])


class _Thread(threading.local):
    trace: Optional[_Trace] = None


_thread = _Thread()
_newest_trace: List[Optional[_Trace]] = [None]
_unapplied: List[_Loop] = []
"""The loops that have taken a gradient since an optimizer was last applied."""
_tapes: Dict[Tuple[frames.Site, int], _Loop] = {}
_functions: "weakref.WeakKeyDictionary[Any, _Loop]" = weakref.WeakKeyDictionary()
_called: "weakref.WeakSet[Any]" = weakref.WeakSet()
_predicting: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()


def register() -> None:
    imports.on_import("tensorflow.python.eager.backprop", _attach_tape)
    for name in FUNCTION_MODULES:
        imports.on_import("tensorflow.python.eager." + name, _attach_function)


def is_in_a_function() -> bool:
    return _thread.trace is not None


def _current_trace() -> Optional[_Trace]:
    """A distribution strategy traces each replica in a thread of its own, while the caller's thread waits."""
    if _thread.trace is None and "Replica" in type(threading.current_thread()).__name__:
        return _newest_trace[0]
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
        if frames.is_users(frame.f_code.co_filename):
            for value in (*frames.variables(frame).values(), *frame.f_globals.values()):
                is_a_model = hasattr(type(value), "train_on_batch") and getattr(value, "built", False)
                if is_a_model and any(each is variable for each in value.weights):
                    return value
    return None


@harmless
def _attach_tape(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def gradient(self: Any, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
            taken = None if steps.thread.covered else _before_gradient(self, target, sources)
            result = original(self, target, sources, *args, **kwargs)
            if taken:
                _after_gradient(taken, result)
            return result

        return gradient

    imports.wrap(module.GradientTape, "gradient", make)


@harmless
def _before_gradient(tape: Any, target: Any, sources: Any) -> Optional[_Gradient]:
    variables = [each for each in tensors.flatten(sources) if hasattr(each, "assign_sub")]
    if not variables:
        return None  # a saliency map or a gradient penalty, not a training step
    tunes_input = len(variables) == 1 and tape._tape is not None and len(tape.watched_variables()) > 1
    return _Gradient(target, variables, tunes_input)


@harmless
def _after_gradient(taken: _Gradient, result: Any) -> None:
    if not tensors.is_eager():
        trace = _current_trace()
        if trace is not None:
            trace.gradients.append(taken)
        return
    key = frames.call_site(), id(taken.variables[0])
    loop = _tapes.get(key)
    if loop is None or loop.first_variable() is not taken.variables[0]:
        loop = _tapes[key] = _Loop("tape", [taken])
    if loop not in _unapplied:
        _unapplied[:] = [*_unapplied[-7:], loop]
    if loop.stream.count in (0, 4, 64):
        loop.stream.tell("zero_gradients", _are_all_zero(result))
    loss = tensors.scalar(taken.loss) if hasattr(taken.loss, "numpy") else None
    loop.weights.look_if_due(loss)
    loop.stream.step(loss, waited=steps.take_wait())


def _are_all_zero(gradients: Any) -> bool:
    dense = (getattr(each, "values", each) for each in tensors.flatten(gradients) if each is not None)
    return not any(each.numpy().any() for each in dense)


@harmless
def _attach_function(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if getattr(args[0], "_jit_compile", None) or getattr(args[0], "_experimental_compile", None):
                steps.has_xla_function[0] = True
            if steps.thread.covered:
                steps.ticks[0] += steps.on_main_thread()
            if steps.thread.covered or _current_trace() is not None:
                return original(*args, **kwargs)
            trace = _thread.trace = _newest_trace[0] = _Trace()
            keras_calls.thread.traced_model = None
            if placement.is_wanted[0] and args[0] not in _called:
                _called.add(args[0])
                placement.collect_graphs()
            began = time.perf_counter()
            try:
                result = original(*args, **kwargs)
            finally:
                _thread.trace = _newest_trace[0] = None
            _after_call(args[0], result, trace, began)
            return result

        return call

    is_internal = module.__name__.endswith(".function")  # its class of that name is not tf.function's
    for name in ("ConcreteFunction",) if is_internal else ("ConcreteFunction", "Function"):
        if name in vars(module):
            imports.wrap(vars(module)[name], "__call__", make)


@harmless
def _after_call(function: Any, result: Any, trace: _Trace, began: float) -> None:
    if not tensors.is_eager():
        return
    outputs = tensors.flatten(result)
    if trace.gradients:
        _note_training(function, outputs, trace)
    loop = _functions.get(function)
    placement.report_graphs(loop.stream if loop else None)
    if loop is None:
        _after_other_call(function, outputs, began)
        return
    waited = steps.take_wait()
    loss = tensors.scalar(outputs[loop.output]) if loop.output is not None else None
    loop.stream.step(loss, began - waited, waited=waited, may_rise=loop.may_rise)
    loop.weights.look_if_due(loss)
    if not waited:
        profile.after_step(loop.stream)


def _note_training(function: Any, outputs: List[Any], trace: _Trace) -> None:
    gradients = trace.gradients
    if function not in _functions:
        loop = _functions[function] = _Loop("function", gradients)
        loop.output, guessed = _output_of(gradients[-1].loss, outputs)
        loop.may_rise = guessed or len({id(each.variables[0]) for each in gradients}) > 1
    if trace.optimizer is not None:
        _functions[function].applied_by(trace.optimizer)


def _after_other_call(function: Any, outputs: List[Any], began: float) -> None:
    """What a function that calls a model returns is a prediction. Of several scalars, some may be metrics."""
    site = frames.call_site()
    if keras_calls.thread.traced_model:
        _predicting[function] = keras_calls.thread.traced_model
    if function in _predicting:
        judged = [each for each in outputs if len(outputs) == 1 or getattr(each, "ndim", 0) > 0]
        results.predictions(_predicting[function], judged, site)
    steps.call("function", site, began)


def _output_of(target: Any, outputs: List[Any]) -> Tuple[Optional[int], bool]:
    """Which result of a compiled step is its loss: what it took the gradient of, or as a guess its only scalar."""
    places = [index for index, value in enumerate(outputs) if hasattr(value, "numpy")]
    for index, tensor in zip(places, getattr(getattr(target, "graph", None), "outputs", ())):
        while tensor is not target and tensor.op.type == "Identity":
            tensor = tensor.op.inputs[0]
        if tensor is target:
            return index, False
    scalars = [index for index in places if not outputs[index].shape.ndims and outputs[index].dtype.is_floating]
    return scalars[0] if len(scalars) == 1 else None, True
