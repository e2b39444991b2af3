"""Watches Keras' `fit` through a callback, and `train_on_batch`."""

import inspect
import sys
import time
from typing import Any, Callable, Dict, List, NamedTuple, Optional

from tfmatrix_probe import (
    batch_order,
    events,
    frames,
    keras_models,
    one_shot,
    placement,
    profile,
    results,
    steps,
    tensors,
)
from tfmatrix_probe.keras_models import UNREAD, harmless

LONG_FIT = 20
"""The weights are always read after a `fit` of more batches than this. A shorter one may be a step of a loop."""
BEFORE_THE_FIRST = -1
"""The index of the last batch, in an epoch that has had none."""


class Fit:
    """The callback's behaviour. It is mixed with the Callback class of whichever Keras is in use."""

    _supports_tf_logs = True

    def prepare(self, watcher: keras_models.ModelWatcher, has_even_batches: bool) -> None:
        self._supports_tf_logs = True
        self.watcher = watcher
        self._has_even_batches = has_even_batches
        self.site = frames.call_site()
        self.loop = watcher.loop(self.site)
        self.epochs = 0
        self.epochs_with_batches = 0
        self.last_epoch = 0
        self.batches = 0
        self._index = BEFORE_THE_FIRST
        self._began = 0.0
        self._ended = 0.0

    def on_train_begin(self, logs: Any = None) -> None:
        if not self.loop.stream.count:
            self.loop.look()
            if placement.is_wanted:
                placement.collect_graphs()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epochs += 1
        self.last_epoch = epoch + 1
        self._index = BEFORE_THE_FIRST
        self._ended = 0.0
        self.watcher.begin_epoch()

    def on_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._began = time.perf_counter()

    @harmless
    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        watcher = self.watcher
        stream = self.loop.stream
        reading = watcher.batch_loss(logs or {}, self._is_full(batch))
        loss, noise, was_batch = reading or UNREAD
        if not was_batch:
            return

        if self._index < 0:
            self.epochs_with_batches += 1
        count = max(1, batch - self._index)
        self._index = batch
        self.batches += count

        waited = None
        # Older Keras takes each batch from the generator between the callbacks.
        if watcher.tracker is None and self._ended and not hasattr(watcher.model(), "make_train_function"):
            waited = self._began - self._ended
            self._began = self._ended

        if not stream.count:
            watcher.describe(stream)
            placement.report_graphs(stream)
        stream.step(loss, self._began, count, waited, noise, watcher.may_rise)
        self.loop.look_if_due(loss)
        if tensors.is_eager():
            profile.after_step(stream)
        self._ended = time.perf_counter()

    def _is_full(self, batch: int) -> bool:
        """Whether this batch is known to be as large as the one before."""
        asked = getattr(self, "params", {})
        batches_in_an_epoch = asked.get("steps") or 0
        last_batch = batches_in_an_epoch - 1
        follows_the_previous = batch == self._index + 1
        return self._has_even_batches and follows_the_previous and batch < last_batch

    on_train_batch_begin = on_batch_begin
    on_train_batch_end = on_batch_end

    def on_test_begin(self, logs: Any = None) -> None:
        profile.stop()

    @harmless
    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        loss = None
        if logs:
            loss = tensors.scalar(logs.get("val_loss"))
        model_id = keras_models.id_of(self.watcher.model())
        results.loss(model_id, "validation", loss, self.site)

    @harmless
    def report(self) -> None:
        """Say what `fit` was asked for, and what it did."""
        asked = getattr(self, "params", None) or {}
        model = self.watcher.model()
        steps_asked = 0
        if _tells_of_every_batch(model):
            steps_asked = int(asked.get("steps") or 0)
        events.emit(
            "fit",
            id=self.loop.stream.id,
            where=frames.where(self.site),
            epochs_asked=int(asked.get("epochs") or 0),
            steps_asked=steps_asked,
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


def _tells_of_every_batch(model: Any) -> bool:
    """Where several steps run in one call, releases differ in which of them the callback is told of."""
    per_call = getattr(model, "steps_per_execution", None)
    return per_call is None or int(per_call) == 1


def _has_even_batches(args: Any, kwargs: Dict[str, Any], callbacks: Any) -> bool:
    """Keras cuts an array into equal batches but for the last. A callback of the script's might reset the mean."""
    rows = kwargs.get("x")
    if args:
        rows = args[0]
    is_an_array = type(rows).__name__ == "ndarray"
    is_cut_plainly = len(args) <= 4 and not kwargs.get("steps_per_epoch")
    return is_an_array and is_cut_plainly and not callbacks


def _callback_class(package: str) -> Any:
    module = sys.modules.get("%s.callbacks" % package)
    if module is None:
        module = sys.modules[package].callbacks
    return module.Callback


def _as_list(callbacks: Any) -> List[Any]:
    if isinstance(callbacks, (list, tuple)):
        return list(callbacks)
    if callbacks:
        return [callbacks]
    return []


class _WatchedArguments(NamedTuple):
    """The arguments of a `fit`, with the probe's callback among them."""

    callback: Fit
    args: Any
    kwargs: Dict[str, Any]


@harmless
def _add_callback(
    original: Any, package: str, model: Any, args: Any, kwargs: Dict[str, Any]
) -> Optional[_WatchedArguments]:
    base = _callback_class(package)
    parameters = list(inspect.signature(original).parameters)
    position = parameters.index("callbacks") - 1  # `args` does not hold `self`.
    is_positional = position < len(args)
    given = kwargs.get("callbacks")
    if is_positional:
        given = args[position]
    if hasattr(given, "callbacks"):  # A CallbackList that the script made must be used as it is.
        raise TypeError("fit was given a CallbackList")

    callback = type("tfmatrix", (Fit, base), {})()
    watcher = keras_models.watcher_of(model)
    callback.prepare(watcher, _has_even_batches(args, kwargs, given))
    callbacks = [*_as_list(given), callback]
    if any(type(each).__name__.endswith("TensorBoard") for each in callbacks):
        profile.stand_aside()

    if is_positional:
        args = (*args[:position], callbacks, *args[position + 1 :])
    else:
        kwargs = dict(kwargs, callbacks=callbacks)
    return _WatchedArguments(callback, args, kwargs)


def watched_fit(original: Any, package: str) -> Callable[..., Any]:
    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        watched = None
        if not steps.thread.covered:
            if events.job["compare"]:
                args, kwargs = batch_order.shuffled_once(original, self, args, kwargs) or (args, kwargs)
            watched = _add_callback(original, package, self, args, kwargs)
        if watched is None:
            return original(self, *args, **kwargs)
        callback, args, kwargs = watched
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
    if isinstance(result, dict):
        logs = result
    elif isinstance(result, list):
        logs = {"loss": result[0]}
    else:
        logs = {"loss": result}
    loss, noise, _ = watcher.batch_loss(logs) or UNREAD
    if loop.stream.count == 1 and loss != tensors.scalar(logs.get("loss")):
        loop.stream.tell("returns_a_mean")
    if not loop.stream.count:
        watcher.describe(loop.stream)
        one_shot.check()
    loop.stream.step(loss, previous, noise=noise, waited=began - previous)
    loop.look_if_due(loss)
    steps.thread.last_call_ended = time.perf_counter()
