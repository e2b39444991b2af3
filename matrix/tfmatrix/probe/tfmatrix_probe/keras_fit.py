"""Watches Keras' `fit` through a callback, and `train_on_batch`."""

import inspect
import sys
import time
from typing import Any, Callable, Dict

from tfmatrix_probe import events, frames, keras_models, one_shot, placement, profile, results, steps, tensors
from tfmatrix_probe.keras_models import UNREAD, harmless

LONG_FIT = 20
"""The weights are always read after a `fit` of more batches than this. A shorter one may be a step of a loop."""


class Fit:
    """The callback's behaviour. It is mixed with the Callback class of whichever Keras is in use."""

    _supports_tf_logs = True

    def prepare(self, watcher: keras_models.ModelWatcher, has_even_batches: bool) -> None:
        self._supports_tf_logs = True
        self.watcher = watcher
        self._has_even_batches = has_even_batches
        self.site = frames.call_site()
        self.loop = watcher.loop(self.site)
        self.epochs = self.epochs_with_batches = self.last_epoch = self.batches = 0
        self._index, self._began, self._ended = -1, 0.0, 0.0

    def on_train_begin(self, logs: Any = None) -> None:
        if not self.loop.stream.count:
            self.loop.look()
            if placement.is_wanted[0]:
                placement.collect_graphs()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epochs += 1
        self.last_epoch = epoch + 1
        self._index, self._ended = -1, 0.0
        self.watcher.begin_epoch()

    def on_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._began = time.perf_counter()

    @harmless
    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        watcher, stream = self.watcher, self.loop.stream
        loss, noise, was_batch = watcher.batch_loss(logs or {}, self._is_full(batch)) or UNREAD
        if not was_batch:
            return
        self.epochs_with_batches += self._index < 0
        count = max(1, batch - self._index)
        self._index = batch
        self.batches += count
        waited = None
        # Older Keras takes each batch from the generator between the callbacks.
        if watcher.tracker is None and self._ended and not hasattr(watcher.model(), "make_train_function"):
            waited, self._began = self._began - self._ended, self._ended
        if not stream.count:
            watcher.describe(stream)
            placement.report_graphs(stream)
        stream.step(loss, self._began, count, waited, noise, watcher.may_rise)
        self.loop.look_if_due(loss)
        if tensors.is_eager():
            profile.after_step(stream)
        self._ended = time.perf_counter()

    def _is_full(self, batch: int) -> bool:
        last_batch = (getattr(self, "params", {}).get("steps") or 0) - 1
        return self._has_even_batches and batch == self._index + 1 and batch < last_batch

    on_train_batch_begin = on_batch_begin
    on_train_batch_end = on_batch_end

    def on_test_begin(self, logs: Any = None) -> None:
        profile.stop()

    @harmless
    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        loss = tensors.scalar((logs or {}).get("val_loss"))
        results.loss(keras_models.id_of(self.watcher.model()), "validation", loss, self.site)

    @harmless
    def report(self) -> None:
        """What `fit` was asked for, and what it did."""
        asked = getattr(self, "params", None) or {}
        model = self.watcher.model()
        # Where several steps run in one call, releases differ in which of them the callback is told of.
        per_call = getattr(model, "steps_per_execution", None)
        counts_batches = per_call is None or int(per_call) == 1
        events.emit(
            "fit",
            id=self.loop.stream.id,
            where=frames.where(self.site),
            epochs_asked=int(asked.get("epochs") or 0),
            steps_asked=int(asked.get("steps") or 0) if counts_batches else 0,
            epochs=self.epochs,
            empty_epochs=self.epochs - self.epochs_with_batches,
            last_epoch=int(self.last_epoch),
            batches=self.batches,
            was_stopped=bool(getattr(model, "stop_training", False)),
        )
        if self.batches > LONG_FIT:
            self.loop.look()
        elif self.batches:
            self.loop.look_if_due()


def _has_even_batches(args: Any, kwargs: Dict[str, Any], callbacks: Any) -> bool:
    """Keras cuts an array into equal batches but for the last. A callback of the script's might reset the mean."""
    rows = args[0] if args else kwargs.get("x")
    is_cut_plainly = len(args) <= 4 and not kwargs.get("steps_per_epoch")
    return type(rows).__name__ == "ndarray" and is_cut_plainly and not callbacks


@harmless
def _add_callback(original: Any, package: str, model: Any, args: Any, kwargs: Dict[str, Any]) -> Any:
    base = (sys.modules.get("%s.callbacks" % package) or sys.modules[package].callbacks).Callback
    position = list(inspect.signature(original).parameters).index("callbacks") - 1
    given = args[position] if position < len(args) else kwargs.get("callbacks")
    if hasattr(given, "callbacks"):  # a CallbackList that the script made, and that must be used as it is
        raise TypeError("fit was given a CallbackList")
    callback = type("tfmatrix", (Fit, base), {})()
    callback.prepare(keras_models.watcher_of(model), _has_even_batches(args, kwargs, given))
    listed = [*(given if isinstance(given, (list, tuple)) else [given] if given else []), callback]
    if any(type(each).__name__.endswith("TensorBoard") for each in listed):
        profile.stand_aside()
    if position < len(args):
        return callback, (*args[:position], listed, *args[position + 1 :]), kwargs
    return callback, args, dict(kwargs, callbacks=listed)


def watched_fit(original: Any, package: str) -> Callable[..., Any]:
    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        added = None if steps.thread.covered else _add_callback(original, package, self, args, kwargs)
        if added is None:
            return original(self, *args, **kwargs)
        callback, args, kwargs = added
        try:
            with steps.Covered():
                history = original(self, *args, **kwargs)
        finally:
            profile.stop()
            placement.report_graphs(None)
        callback.report()
        return history

    return fit


def watched_train_on_batch(original: Any) -> Callable[..., Any]:
    def train_on_batch(self: Any, *args: Any, **kwargs: Any) -> Any:
        if steps.thread.covered:
            return original(self, *args, **kwargs)
        began = time.perf_counter()
        with steps.Covered():
            result = original(self, *args, **kwargs)
        _after_batch(self, result, began)
        return result

    return train_on_batch


@harmless
def _after_batch(model: Any, result: Any, began: float) -> None:
    watcher = keras_models.watcher_of(model)
    loop = watcher.loop(None)
    previous = steps.thread.last_call_ended or began
    logs = result if isinstance(result, dict) else {"loss": result[0] if isinstance(result, list) else result}
    loss, noise, _ = watcher.batch_loss(logs) or UNREAD
    if not loop.stream.count:
        watcher.describe(loop.stream)
        one_shot.check()
    loop.stream.step(loss, previous, noise=noise, waited=began - previous)
    loop.look_if_due(loss)
    steps.thread.last_call_ended = time.perf_counter()
