"""Watches Keras' `fit` and `train_on_batch`, in every generation of Keras."""

import inspect
import sys
import time
import weakref
from types import ModuleType
from typing import Any, Callable, Dict, Optional, Tuple

from tfmatrix_probe import events, imports, profile, steps, weights

PACKAGES = ("tensorflow.python.keras", "tensorflow.python.keras._impl.keras", "keras", "keras.src", "tf_keras.src")
FLOAT32_EPSILON = 1.2e-7
UNREAD = (None, 0.0, True)
"""A batch whose loss cannot be read is still a step, or a healthy `fit` would seem to hang or to train nothing."""
harmless = events.harmless("Keras")
_watchers: "weakref.WeakKeyDictionary[Any, ModelWatcher]" = weakref.WeakKeyDictionary()


def register() -> None:
    profile.register()
    for package in PACKAGES:
        for name in ("engine.training", "engine.training_v1", "models"):
            imports.after["%s.%s" % (package, name)] = [_hook(package)]
    for package in ("keras", "tf_keras"):
        imports.after[package] = [_attach_by_public_names]


def _hook(package: str) -> Callable[[ModuleType], None]:
    """Keras 2 has several classes that train, and swaps one for another in graph mode."""

    @harmless
    def attach(module: ModuleType) -> None:
        for name in ("Model", "Sequential"):
            owner = vars(module).get(name)
            if isinstance(owner, type) and owner.__module__ == module.__name__:
                for method in ("fit", "fit_generator"):
                    imports.wrap(owner, method, lambda original: _fit(original, package))
                imports.wrap(owner, "train_on_batch", _train_on_batch)

    return attach


@harmless
def _attach_by_public_names(keras: ModuleType) -> None:
    """Keras 3 renames the class that trains between releases, so it is found as whatever `Model` inherits from."""
    for method, make in (("fit", lambda original: _fit(original, keras.__name__)), ("train_on_batch", _train_on_batch)):
        owners = [each for each in keras.models.Model.__mro__ if method in vars(each)]
        if not owners:
            raise AttributeError("its Model has no %s" % method)
        if keras.backend.backend() != "tensorflow":
            raise ValueError("its backend is %s" % keras.backend.backend())
        imports.wrap(owners[0], method, make)


class ModelWatcher:
    """One model under one optimizer. Compiling again starts another stream, since the loss may then mean more."""

    def __init__(self, model: Any) -> None:
        self.model = weakref.ref(model)
        self.optimizer = id(getattr(model, "optimizer", None))
        self.stream = steps.stream("keras", next(events.serial))
        self.tracker: Any = None
        self.may_rise = False
        self._looked = 0
        self._sum = self._count = 0.0
        self._next_weights = 0.0
        self._checked_at = 0
        steps.final_checks.append(lambda: self.check_weights(force=True))

    def begin_epoch(self) -> None:
        self._sum = self._count = 0.0

    @harmless
    def batch_loss(self, logs: Dict[str, Any]) -> Tuple[Optional[float], float, bool]:
        """The batch's own loss, how far rounding may have moved it, and whether there was a batch at all.

        From TensorFlow 2.2, Keras hands callbacks the mean since the epoch began, in which a jump all but vanishes.
        """
        names = [name for name in logs if "loss" in name]
        self.may_rise = "loss" not in names and len(names) > 1
        shown = weights.scalar(logs["loss" if "loss" in names else names[0]]) if names else None
        if self._looked < 3 and weights.is_eager():
            self._looked += 1
            self.tracker = self._find_tracker(shown)
        if self.tracker is None:
            return shown, 0.0, True
        count = weights.read(self.tracker.count)
        if shown is None or not count:
            return None, 0.0, bool(count) or self._has_own_step()
        if count <= self._count:  # the mean was reset
            self._sum = self._count = 0.0
        added, total = count - self._count, shown * count
        loss = (total - self._sum) / added if abs(total) != float("inf") else shown
        self._sum, self._count = total, count
        return loss, 2 * FLOAT32_EPSILON * abs(total) / added, True

    def _find_tracker(self, shown: Optional[float]) -> Any:
        """The metric that `shown` is the mean of. A custom `train_step` may return the batch's own loss instead."""
        for metric in getattr(self.model(), "metrics", None) or ():
            if getattr(metric, "name", "") == "loss" and hasattr(metric, "total") and hasattr(metric, "count"):
                total, count = float(metric.total.numpy()), float(metric.count.numpy())
                if not count:
                    return None if self._has_own_step() else metric
                if shown is None or not abs(total / count - shown) > 1e-4 * abs(shown):
                    return metric
        return None

    def _has_own_step(self) -> bool:
        step = getattr(type(self.model()), "train_step", None)
        return not getattr(step, "__module__", "keras").startswith(("keras", "tf_keras", "tensorflow"))

    @harmless
    def check_weights(self, force: bool = False) -> None:
        """At most 2% of the time goes into this."""
        model, began = self.model(), time.perf_counter()
        if model is None or self._checked_at == self.stream.count or not (force or began >= self._next_weights):
            return
        self._checked_at = self.stream.count
        # A GAN freezes its discriminator after compiling it, so frozen kernels are read too.
        variables = [each for each in model.weights if getattr(each, "trainable", True) or "kernel" in each.name]
        if weights.is_eager():
            values = (each.numpy() for each in variables if hasattr(each, "numpy"))
        else:
            session = _session_of(variables)
            if session is None:
                return
            with Covered():
                values = session.run(variables)
        weights.report(variables, values, self.stream.count)
        self._next_weights = time.perf_counter() + 50 * (time.perf_counter() - began)


def _session_of(variables: Any) -> Any:
    """The open session that holds these variables. Asking Keras for it could make one, or add operations."""
    candidates = [sys.modules["tensorflow.python.framework.ops"].get_default_session()]
    for name in (*("%s.backend" % package for package in PACKAGES), "keras.backend.tensorflow_backend"):
        held = vars(sys.modules[name]).get("_SESSION") if name in sys.modules else None
        candidates.append(getattr(held, "session", held))
    for session in candidates:
        if variables and getattr(session, "graph", None) is variables[0].graph and not session._closed:
            return session
    return None


class Covered:
    def __enter__(self) -> None:
        steps.thread.covered += 1

    def __exit__(self, *details: Any) -> None:
        steps.thread.covered -= 1


def _watcher(model: Any) -> ModelWatcher:
    if model not in _watchers or _watchers[model].optimizer != id(getattr(model, "optimizer", None)):
        _watchers[model] = ModelWatcher(model)
    return _watchers[model]


class Fit:
    """The callback's behaviour. It is mixed with the Callback class of whichever Keras is in use."""

    _supports_tf_logs = True

    def prepare(self, watcher: ModelWatcher) -> None:
        self._supports_tf_logs = True
        self.watcher, self.epochs, self.batches = watcher, 0, 0
        self._index, self._began, self._ended = -1, 0.0, 0.0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epochs, self._index, self._ended = self.epochs + 1, -1, 0.0
        self.watcher.begin_epoch()

    def on_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._began = time.perf_counter()

    @harmless
    def on_batch_end(self, batch: int, logs: Any = None) -> None:
        watcher = self.watcher
        loss, noise, was_batch = watcher.batch_loss(logs or {}) or UNREAD
        if not was_batch:
            return
        count, self._index = max(1, batch - self._index), batch
        self.batches += 1
        more: Dict[str, Any] = {"noise": noise, "may_rise": watcher.may_rise}
        # Older Keras takes each batch from the generator between the callbacks.
        if watcher.tracker is None and self._ended and not hasattr(watcher.model(), "make_train_function"):
            more["waited"], self._began = self._began - self._ended, self._ended
        watcher.stream.step(loss, self._began, count, **more)
        if weights.is_eager():
            profile.after_step(watcher.stream)
        self._ended = time.perf_counter()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.on_batch_end(batch, logs)

    def on_test_begin(self, logs: Any = None) -> None:
        profile.stop()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.watcher.check_weights()


@harmless
def _add_callback(original: Any, package: str, model: Any, args: Any, kwargs: Dict[str, Any]) -> Any:
    base = (sys.modules.get("%s.callbacks" % package) or sys.modules[package].callbacks).Callback
    position = list(inspect.signature(original).parameters).index("callbacks") - 1
    given = args[position] if position < len(args) else kwargs.get("callbacks")
    callback = type("tfmatrix", (Fit, base), {})()
    callback.prepare(_watcher(model))
    if hasattr(given, "callbacks"):  # a CallbackList that the script made, and that must be used as it is
        raise TypeError("fit was given a CallbackList")
    listed = [*(given if isinstance(given, (list, tuple)) else [given] if given else []), callback]
    if any(type(each).__name__.endswith("TensorBoard") for each in listed):
        profile.stand_aside()
    if position < len(args):
        return callback, (*args[:position], listed, *args[position + 1 :]), kwargs
    return callback, args, dict(kwargs, callbacks=listed)


def _fit(original: Any, package: str) -> Callable[..., Any]:
    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        added = None if steps.thread.covered else _add_callback(original, package, self, args, kwargs)
        if added is None:
            return original(self, *args, **kwargs)
        callback, args, kwargs = added
        try:
            with Covered():
                history = original(self, *args, **kwargs)
        finally:
            profile.stop()
        if callback.epochs and not callback.batches:
            from tfmatrix_probe import frames

            events.emit("untrained", where=frames.describe(*frames.call_site()))
        callback.watcher.check_weights(force=callback.batches > 20)
        return history

    return fit


def _train_on_batch(original: Any) -> Callable[..., Any]:
    def train_on_batch(self: Any, *args: Any, **kwargs: Any) -> Any:
        if steps.thread.covered:
            return original(self, *args, **kwargs)
        began = time.perf_counter()
        with Covered():
            result = original(self, *args, **kwargs)
        _after_batch(self, result, began)
        return result

    return train_on_batch


@harmless
def _after_batch(model: Any, result: Any, began: float) -> None:
    watcher, previous = _watcher(model), steps.thread.last_call_ended or began
    logs = result if isinstance(result, dict) else {"loss": result[0] if isinstance(result, list) else result}
    loss, noise, _ = watcher.batch_loss(logs) or UNREAD
    watcher.stream.step(loss, previous, noise=noise, waited=began - previous)
    steps.thread.last_call_ended = time.perf_counter()
