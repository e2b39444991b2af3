"""Watches what a Keras model does besides training: it evaluates, predicts, is called, and has weights loaded."""

import sys
import threading
import time
from typing import Any, Callable, Optional

from tfmatrix_probe import events, frames, keras_models, results, steps, tensors
from tfmatrix_probe.keras_models import harmless

After = Callable[[Any, Any, float], None]


class _Thread(threading.local):
    is_in_a_model = False
    traced_model: Optional[str] = None
    """The last model that was called while a compiled function was traced."""


thread = _Thread()


def _watched(original: Any, after: After) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if steps.thread.covered:
            steps.ticks[0] += 1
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
    if isinstance(result, dict):
        result = result.get("loss")
    elif isinstance(result, list):
        result = result[0] if result else None
    if getattr(model, "loss", None):
        results.loss(keras_models.id_of(model), "evaluation", tensors.scalar(result), site)
    steps.call("evaluate", site, began)


@harmless
def _after_predicting(model: Any, result: Any, began: float) -> None:
    site = frames.call_site()
    results.predictions(keras_models.id_of(model), tensors.flatten(result), site)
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
        _after_call(self, result, began)
        return result

    return call


@harmless
def _after_call(model: Any, result: Any, began: float) -> None:
    if not tensors.is_eager():
        thread.traced_model = keras_models.id_of(model)
    elif not _is_under_a_tape():
        _after_predicting(model, result, began)


def _is_under_a_tape() -> bool:
    module = sys.modules.get("tensorflow.python.eager.record") or sys.modules["tensorflow.python.eager.tape"]
    return bool(module.could_possibly_record())


@harmless
def after_loading(model: Any) -> None:
    if hasattr(model, "fit"):
        events.emit("loaded", model=keras_models.id_of(model))
