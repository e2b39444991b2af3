"""Watches what a Keras model does besides training: it evaluates, predicts, is called, and has weights loaded."""

import sys
import threading
import time
from typing import Any, Callable, Optional

from tfmatrix_probe import events, frames, keras_models, results, steps, tensors
from tfmatrix_probe.keras_models import harmless

After = Callable[[Any, Any, float], None]
"""It is given the model, the call's result, and the time at which the call began."""


class _Thread(threading.local):
    is_in_a_model = False
    traced_model: Optional[str] = None
    """The last model that was called while a compiled function was traced."""


thread = _Thread()


def _watched(original: Any, after: After) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if steps.thread.covered:
            steps.process.ticks += 1
            return original(self, *args, **kwargs)
        began = time.perf_counter()
        with steps.Covered():
            result = original(self, *args, **kwargs)
        after(self, result, began)
        return result

    return method


def watched_evaluate(original: Any) -> Callable[..., Any]:
    return _watched(original, _after_evaluating)


def watched_predict(original: Any) -> Callable[..., Any]:
    return _watched(original, _after_predicting)


@harmless
def _after_evaluating(model: Any, result: Any, began: float) -> None:
    """Only the loss is judged. A metric such as precision is rightly NaN when it has nothing to count."""
    site = frames.call_site()
    loss = _loss_in(result)
    if getattr(model, "loss", None):
        model_id = keras_models.id_of(model)
        results.loss(model_id, "evaluation", tensors.scalar(loss), site)
    steps.call("evaluate", site, began)


def _loss_in(result: Any) -> Any:
    if isinstance(result, dict):
        return result.get("loss")
    if not isinstance(result, list):
        return result
    if result:
        return result[0]
    return None


@harmless
def _after_predicting(model: Any, result: Any, began: float, is_the_scripts: bool = True) -> None:
    site = frames.call_site()
    model_id = keras_models.id_of(model)
    results.predictions(model_id, tensors.flatten(result), site, is_the_scripts)
    steps.call("predict", site, began)


def watched_call(original: Any) -> Callable[..., Any]:
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if steps.thread.covered or thread.is_in_a_model:
            return original(self, *args, **kwargs)
        began = time.perf_counter()
        thread.is_in_a_model = True
        try:
            result = original(self, *args, **kwargs)
        finally:
            thread.is_in_a_model = False
        _after_call(self, result, began, sys._getframe(1).f_code.co_filename)
        return result

    return call


@harmless
def _after_call(model: Any, result: Any, began: float, caller: str) -> None:
    if not tensors.is_eager():
        thread.traced_model = keras_models.id_of(model)
    elif not _is_under_a_tape():
        _after_predicting(model, result, began, frames.is_users(caller))


def _is_under_a_tape() -> bool:
    module = sys.modules.get("tensorflow.python.eager.record")
    if module is None:
        module = sys.modules["tensorflow.python.eager.tape"]
    return bool(module.could_possibly_record())


@harmless
def after_loading(model: Any) -> None:
    if hasattr(model, "fit"):
        events.emit("loaded", model=keras_models.id_of(model))
