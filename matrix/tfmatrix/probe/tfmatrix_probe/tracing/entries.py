"""The calls through which a script runs compiled code. In a traced step, that code runs eagerly instead."""

import contextlib
import functools
import sys
from types import ModuleType
from typing import Any, Callable, Iterator

from tfmatrix_probe import events, frames, imports, keras_packages, loop_hooks, steps
from tfmatrix_probe.tracing import exchange, fused, gradients, in_session, layers, operations, values, window

MOST_BYTES_OF_A_PASS = 2**28
LEAST_ROWS = 2


def register() -> None:
    keras_packages.on_layer_module(layers.attach)
    imports.on_import("tensorflow.python.eager.backprop", gradients.attach)
    imports.on_import("tensorflow.python.client.session", in_session.attach)
    imports.on_import("tensorflow", operations.attach)
    for name in loop_hooks.FUNCTION_MODULES:
        if name != "function":
            imports.on_import("tensorflow.python.eager." + name, _attach_function)
    for package in keras_packages.PACKAGES:
        imports.on_import("%s.engine.training" % package, _attach_trainer)
    imports.on_import("keras.src.backend.tensorflow.trainer", _attach_trainer)


def begin() -> None:
    events.emit("tracing", request=window.request())
    steps.final_checks.append(window.finish_pass)


@contextlib.contextmanager
def _eagerly() -> Iterator[None]:
    config = window.tensorflow().config
    switch = getattr(config, "run_functions_eagerly", None) or config.experimental_run_functions_eagerly
    was_eager = _runs_functions_eagerly()
    window.state.held_step = window.step()
    del layers.finished_calls[:]
    switch(True)
    try:
        yield
        window.finish_pass()
    finally:
        switch(was_eager)
        window.state.held_step = None
        values.forget()


def _runs_functions_eagerly() -> bool:
    config = window.tensorflow().config
    return hasattr(config, "functions_run_eagerly") and bool(config.functions_run_eagerly())


def _look_at_fused_models(step: int, how: fused.Compiling) -> None:
    outermost = [call for call in layers.finished_calls if not call.facts["parents"]]
    del layers.finished_calls[:]
    if _runs_functions_eagerly():
        return
    window.state.held_step = step
    for call in outermost:
        fused.look(call.layer, call.args, call.kwargs, how, may_change_state=True)
    window.state.held_step = None


@window.harmless
def _attach_function(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            is_the_scripts = frames.is_users(sys._getframe(1).f_code.co_filename)
            is_outermost = window.state.held_step is None and not layers.open_layers
            if not (is_the_scripts and is_outermost and window.is_listening() and window.is_eager()):
                return original(*args, **kwargs)
            window.begin_pass()
            if not window.is_open() or not window.is_an_early_call("function"):
                return original(*args, **kwargs)
            return _traced_function(original, args[0], args[1:], kwargs)

        return call

    if "Function" in vars(module):
        imports.wrap_again(module.Function, "__call__", make)


def _traced_function(original: Any, function: Any, args: Any, kwargs: Any) -> Any:
    step = window.step()
    args, kwargs = _with_tensors((args, kwargs))
    args, kwargs = _alike_input((args, kwargs)) or (args, kwargs)
    with _eagerly():
        result = original(function, *args, **kwargs)
    how = fused.Compiling(bool(getattr(function, "_jit_compile", None)), function.input_signature)
    has_trained = window.step() > step
    if has_trained:
        steps.process.trained = step  # Run eagerly, each of its tapes has counted as a step too.
        _look_at_fused_models(step, how)
    elif not _runs_functions_eagerly():
        fused.look(function.python_function, args, kwargs, how, may_change_state=False)
    return result


def _with_tensors(structure: Any) -> Any:
    """A compiled function gets a tensor for each array that it is given."""
    tf = window.tensorflow()

    def converted(leaf: Any) -> Any:
        return tf.convert_to_tensor(leaf) if type(leaf).__name__ == "ndarray" else leaf

    return tf.nest.map_structure(converted, structure)


@window.harmless
def _alike_input(data: Any) -> Any:
    with window.paused():
        return values.made_alike(data, ("batch", window.nth("batch")), "input", line=frames.where(frames.call_site()))


@window.harmless
def _attach_trainer(module: ModuleType) -> None:
    """From TensorFlow 2.2, `fit`, `evaluate` and `predict` each call a function that takes a batch from an iterator."""
    classes = [each for each in vars(module).values() if isinstance(each, type)]
    for owner in classes:  # Its name differs between releases.
        for task in ("train", "test", "predict"):
            imports.wrap(owner, "make_%s_function" % task, functools.partial(_making_traced, task))


def _making_traced(task: str, original: Any) -> Callable[..., Any]:
    attribute = "%s_function" % task

    def make_function(self: Any, *args: Any, **kwargs: Any) -> Any:
        original(self, *args, **kwargs)
        function = getattr(self, attribute)
        if not isinstance(function, functools.partial):
            function = functools.partial(_run_batch, task, self, function)
            object.__setattr__(self, attribute, function)  # Keras would try to track it.
        return function

    return make_function


def _run_batch(task: str, model: Any, function: Any, iterator: Any) -> Any:
    window.begin_pass()
    if not window.is_open() or (task != "train" and not window.is_an_early_call(task)):
        with window.unheard():
            return function(iterator)
    step = window.step()
    if _steps_per_execution(model) > 1:
        with _eagerly():
            result = function(iterator)
    else:
        result = _run_one_batch(task, model, function, iterator)
    if not getattr(model, "run_eagerly", False):
        with_xla = getattr(model, "jit_compile", None) is True
        _look_at_fused_models(step, fused.Compiling(with_xla, getattr(iterator, "element_spec", None)))
    return result


def _steps_per_execution(model: Any) -> int:
    count = getattr(model, "steps_per_execution", None) or getattr(model, "_steps_per_execution", None)
    return 1 if count is None else int(count)


def _run_one_batch(task: str, model: Any, function: Any, iterator: Any) -> Any:
    """Keras 3's `predict` gives a list of batches in place of an iterator."""

    def offering(batch: Any) -> Any:
        if isinstance(iterator, list):
            return [batch]
        with window.paused():
            return iter(window.tensorflow().data.Dataset.from_tensors(batch))

    with window.paused():
        whole = next(iter(iterator))
    whole = _unless_none(_alike_input(whole), whole)
    with window.paused():
        few_rows = _few_rows(model, whole)
    with _eagerly():
        result = function(offering(_unless_none(few_rows, whole)))
    if few_rows is None or task != "predict":
        return result
    with window.unheard():  # The script expects a prediction for every row.
        return function(offering(whole))


def _unless_none(changed: Any, original: Any) -> Any:
    return original if changed is None else changed


@window.harmless
def _few_rows(model: Any, batch: Any) -> Any:
    """The batch's first rows, if all of a large model's outputs for the whole batch would be too much to keep."""
    numpy = sys.modules["numpy"]
    if exchange.side() == "alone":  # It keeps nothing, and one row may be all that is wrong.
        return None
    rows = numpy.asarray(max(LEAST_ROWS, MOST_BYTES_OF_A_PASS // max(1, _bytes_of_a_row(model))))
    their_rows = exchange.theirs(("rows", window.nth("rows")), rows)
    if their_rows is not None:
        rows = their_rows

    def has_more_rows(leaf: Any) -> bool:
        return exchange.as_array(leaf) is not None and len(leaf.shape) > 0 and bool(leaf.shape[0] > rows)

    def first_rows(leaf: Any) -> Any:
        return leaf[: int(rows)] if has_more_rows(leaf) else leaf

    if not any(map(has_more_rows, values.leaves(batch))):
        return None
    return window.tensorflow().nest.map_structure(first_rows, batch)


def _bytes_of_a_row(model: Any) -> int:
    """Only a model that was wired up from symbols knows the shapes of its outputs. For any other this is 0."""
    numpy = sys.modules["numpy"]
    elements = 0
    for layer in model._flatten_layers(include_self=False):
        for node in getattr(layer, "_inbound_nodes", [])[:1]:
            for output in values.leaves(node.output_tensors):
                elements += int(numpy.prod([length or 1 for length in tuple(output.shape)[1:]]))
    return 4 * elements
