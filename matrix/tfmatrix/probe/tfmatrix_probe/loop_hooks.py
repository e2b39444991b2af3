"""Watches hand-written loops: `GradientTape`, the compiled functions that hold one, and `tf.data` iteration."""

import sys
import threading
import time
import weakref
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional, Tuple

from tfmatrix_probe import events, frames, imports, profile, steps, weights

harmless = events.harmless("training loops")


class _Thread(threading.local):
    traced: Optional[List[Tuple[Any, List[Any]]]] = None
    """While a compiled function is called: the losses and variables of the gradients that its tracing takes."""


class _Trained:
    """A stream, and the variables that it trains."""

    def __init__(self, stream: steps.Stream, variables: List[Any]) -> None:
        self.stream = stream
        self.output: Optional[int] = None
        self.may_rise = False
        self._variables = [weakref.ref(each) for each in variables]
        self._next_check = 0.0
        steps.final_checks.append(self.check_weights)

    def check_now_and_then(self) -> None:
        """A loop inside a function has freed its variables by the time the script ends."""
        began = time.perf_counter()
        if began >= self._next_check:
            self.check_weights()
            self._next_check = time.perf_counter() + max(0.05, 100 * (time.perf_counter() - began))

    @harmless
    def check_weights(self) -> None:
        variables = [each for each in (held() for held in self._variables) if hasattr(each, "numpy")]
        if weights.is_eager():
            weights.report(variables, (each.numpy() for each in variables), self.stream.count)  # type: ignore[union-attr]


_thread = _Thread()
_tapes: Dict[str, _Trained] = {}
_functions: "weakref.WeakKeyDictionary[Any, _Trained]" = weakref.WeakKeyDictionary()


def register() -> None:
    imports.after["tensorflow.python.eager.backprop"] = [_attach_tape]
    imports.after["tensorflow.python.data.ops.iterator_ops"] = [_attach_iterator]
    for name in ("def_function", "polymorphic_function.polymorphic_function"):
        imports.after["tensorflow.python.eager." + name] = [_attach_function]


@harmless
def _attach_tape(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def gradient(self: Any, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(self, target, sources, *args, **kwargs)
            if not steps.thread.covered:
                _after_gradient(target, sources)
            return result

        return gradient

    imports.wrap(module.GradientTape, "gradient", make)


def _flat(structure: Any) -> List[Any]:
    return list(sys.modules["tensorflow.python.util.nest"].flatten(structure))


@harmless
def _after_gradient(target: Any, sources: Any) -> None:
    variables = [each for each in _flat(sources) if hasattr(each, "assign_sub")]
    if not variables:
        return  # a saliency map or a gradient penalty, not a training step
    if not weights.is_eager():
        if _thread.traced is not None:
            _thread.traced.append((target, variables))
        return
    stream = steps.stream("tape", (frames.call_site(), id(variables[0])))
    if stream.id not in _tapes:
        _tapes[stream.id] = _Trained(stream, variables)
    _tapes[stream.id].check_now_and_then()
    stream.step(weights.scalar(target) if hasattr(target, "numpy") else None, waited=steps.take_wait())


@harmless
def _attach_function(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if steps.thread.covered or _thread.traced is not None:
                return original(*args, **kwargs)
            traced: List[Tuple[Any, List[Any]]] = []
            _thread.traced, began = traced, time.perf_counter()
            try:
                result = original(*args, **kwargs)
            finally:
                _thread.traced = None
            _after_call(args[0], result, traced, began)
            return result

        return call

    if "Function" in vars(module):
        imports.wrap(module.Function, "__call__", make)


@harmless
def _after_call(function: Any, result: Any, traced: List[Tuple[Any, List[Any]]], began: float) -> None:
    if traced and function not in _functions:
        stream = steps.stream("function", next(events.serial))
        trained = _functions[function] = _Trained(stream, [each for _, variables in traced for each in variables])
        trained.output, guessed = _output_of(traced[-1][0], _flat(result))
        trained.may_rise = guessed or len({id(variables[0]) for _, variables in traced}) > 1
    if function not in _functions or not weights.is_eager():
        steps.ticks[0] += steps.on_main_thread()
        return
    trained, waited = _functions[function], steps.take_wait()
    outputs = _flat(result)
    loss = weights.scalar(outputs[trained.output]) if trained.output is not None else None
    trained.check_now_and_then()
    trained.stream.step(loss, began - waited, waited=waited, may_rise=trained.may_rise)
    if not waited:
        profile.after_step(trained.stream)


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


@harmless
def _attach_iterator(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def next_element(self: Any) -> Any:
            began = time.perf_counter()
            element = original(self)
            if not steps.thread.covered and _thread.traced is None and steps.on_main_thread():
                steps.thread.waited += time.perf_counter() - began
                steps.ticks[0] += 1
            return element

        return next_element

    for name in ("OwnedIterator", "IteratorV2", "EagerIterator"):
        if name in vars(module):
            imports.wrap(vars(module)[name], "_next_internal", make)
