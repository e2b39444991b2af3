"""What is known of a Keras model that trains: its loops, its batches' losses and its weights."""

import math
import sys
import weakref
from typing import Any, Dict, Iterable, List, Optional, Tuple

from tfmatrix_probe import alike, compared, events, frames, steps, tensors, weights
from tfmatrix_probe.keras_packages import PACKAGES

FLOAT32_EPSILON = 1.2e-7
BatchLoss = Tuple[Optional[float], float, bool]
"""A batch's own loss, how far rounding may have moved it, and whether there was a batch at all.

It is a plain tuple because one is made at every step.
"""
UNREAD: BatchLoss = (None, 0.0, True)
"""A batch whose loss cannot be read is still a step, or a healthy `fit` would seem to hang or to train nothing."""
harmless = events.harmless("Keras")
_watchers: "weakref.WeakKeyDictionary[Any, ModelWatcher]" = weakref.WeakKeyDictionary()
_ids: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()


def id_of(model: Any) -> str:
    if model not in _ids:
        _ids[model] = events.new_id()
    return _ids[model]


def watcher_of(model: Any) -> "ModelWatcher":
    watcher = _watchers.get(model)
    optimizer = getattr(model, "optimizer", None)
    if watcher is None or watcher.optimizer_id != id(optimizer):
        watcher = _watchers[model] = ModelWatcher(model)
    return watcher


class ModelWatcher:
    """One model under one optimizer. Compiling again starts other streams, since the loss may then mean more."""

    def __init__(self, model: Any) -> None:
        self.model = weakref.ref(model)
        self.optimizer_id = id(getattr(model, "optimizer", None))
        self.tracker: Any = None
        """The metric in which Keras keeps the mean loss, if that mean is what the callbacks are shown."""
        self.may_rise = False
        self._loops: Dict[Optional[frames.Site], weights.Watched] = {}
        self._searches_for_tracker = 0
        self.begin_epoch()

    def loop(self, site: Optional[frames.Site]) -> weights.Watched:
        """Each line that calls `fit` is a stage of its own. All calls of `train_on_batch` share the site None."""
        if site not in self._loops:
            self._loops[site] = self._begin_loop()
        loop = self._loops[site]
        earlier = 0
        for other in self._loops.values():
            if other is not loop:
                earlier += other.stream.count
        loop.stream.earlier = earlier
        return loop

    def _begin_loop(self) -> weights.Watched:
        key = next(events.serial)
        stream = steps.stream("keras", key, model=id_of(self.model()))
        stream.tell("applied")
        loop = weights.Watched(stream, self._read_weights)
        loop.optimizer = self._optimizer
        return loop

    def _optimizer(self) -> Any:
        return getattr(self.model(), "optimizer", None)

    @harmless
    def describe(self, stream: steps.Stream) -> None:
        """Tell the facts that can explain a loop that learns nothing. The model must have been built."""
        model: Any = self.model()
        if "crossentropy" in _name_of_loss(model).lower() and not self._has_own_step():
            stream.tell("cross_entropy")
        if not model.trainable_weights and not self._has_own_step():
            stream.tell("frozen")
        if _ends_in_softmax_over_one_unit(model):
            stream.tell("softmax_over_one")
        alike.describe_model(model)
        compared.trained(stream.id, model.trainable_weights)

    def begin_epoch(self) -> None:
        self._sum = 0.0
        self._count = 0.0
        self._last_size = 0.0
        self._size_before_last = 0.0

    @harmless
    def batch_loss(self, logs: Dict[str, Any], is_full: bool = False) -> BatchLoss:
        """`is_full` says that the batch is known to be as large as the one before."""
        names = [name for name in logs if "loss" in name]
        has_total = "loss" in names
        self.may_rise = not has_total and len(names) > 1
        shown = None
        if has_total:
            shown = tensors.scalar(logs["loss"])
        elif names:
            shown = tensors.scalar(logs[names[0]])

        if self._searches_for_tracker < 3 and tensors.is_eager():
            self._searches_for_tracker += 1
            self._take_back_state()
            self.tracker = self._find_tracker(shown)
        if self.tracker is None:
            return shown, 0.0, True
        return self._take_out_of_mean(shown, is_full)

    def _take_out_of_mean(self, mean: Optional[float], is_full: bool) -> BatchLoss:
        """From TensorFlow 2.2, callbacks get the mean since the epoch began, in which a jump all but vanishes."""
        if is_full and self._size_before_last == self._last_size > 0:
            # Reading the count is half of what watching a step costs, so it is worked out where it can be.
            count = self._count + self._last_size
        else:
            count = self._read_count()

        if mean and not count:  # A callback of the script's resets the metrics after each batch.
            self.begin_epoch()
            return mean, 0.0, True
        if not count:
            return None, 0.0, self._has_own_step()
        if mean is None:
            return UNREAD
        if count <= self._count:  # The mean was reset.
            self.begin_epoch()

        size = count - self._count
        self._size_before_last = self._last_size
        self._last_size = 0.0
        if self._count:
            self._last_size = size

        total = mean * count
        loss = mean
        if not math.isinf(total):
            loss = (total - self._sum) / size
        self._sum = total
        self._count = count
        noise = 2 * FLOAT32_EPSILON * abs(total) / size
        return loss, noise, True

    def _take_back_state(self) -> None:
        """While Keras trains on JAX, the variables are empty. Its own callbacks fill them in this way."""
        model: Any = self.model()
        if hasattr(model, "jax_state_sync"):
            model.jax_state_sync()

    def _read_count(self) -> float:
        self._take_back_state()
        return tensors.read(self.tracker.count)

    def _find_tracker(self, shown: Optional[float]) -> Any:
        """The metric that `shown` is the mean of. A custom `train_step` may return the batch's own loss instead."""
        for metric in _metrics_of(self.model()):
            if not _is_mean_of_loss(metric):
                continue
            total = float(metric.total.numpy())
            count = float(metric.count.numpy())
            if not count and self._has_own_step():
                return None
            if not count or shown is None:
                return metric
            differs = abs(total / count - shown) > 1e-4 * abs(shown)  # This is false for NaN.
            if not differs:
                return metric
        return None

    def _has_own_step(self) -> bool:
        step = getattr(type(self.model()), "train_step", None)
        module = getattr(step, "__module__", "keras")
        return not module.startswith(("keras", "tf_keras", "tensorflow"))

    def _read_weights(self) -> Optional[Iterable[weights.Weight]]:
        model = self.model()
        if model is None or not getattr(model, "built", True):
            return None
        self._take_back_state()
        learning, others = split_weights(model)
        if self._has_own_step():  # It may learn in weights that no optimizer trains, as k-means does.
            learning = learning + others
            others = []
            if not learning:
                return None
        if tensors.is_eager():
            return weights.eager(learning, others)
        session = _session_of(learning + others)
        return weights.in_session(session, learning, others)


def _name_of_loss(model: Any) -> Any:
    loss = getattr(model, "loss", None)
    if isinstance(loss, str):
        return loss
    return getattr(loss, "__name__", type(loss).__name__)


def _metrics_of(model: Any) -> Iterable[Any]:
    return getattr(model, "metrics", None) or ()


def _is_mean_of_loss(metric: Any) -> bool:
    return getattr(metric, "name", "") == "loss" and hasattr(metric, "total") and hasattr(metric, "count")


def split_weights(model: Any) -> Tuple[List[Any], List[Any]]:
    """The weights that learn, and the others. What metrics have summed is neither."""
    of_metrics = set()
    for metric in _metrics_of(model):
        for variable in getattr(metric, "variables", ()):
            of_metrics.add(id(variable))
    learning = []
    others = []
    for variable in model.weights:
        # A GAN freezes its discriminator after compiling it, so a frozen kernel may still learn.
        if getattr(variable, "trainable", True) or "kernel" in variable.name:
            learning.append(variable)
        elif id(variable) not in of_metrics:
            others.append(variable)
    return learning, others


def _ends_in_softmax_over_one_unit(model: Any) -> bool:
    last_layers = model.layers[-2:]
    widths = [layer.units for layer in last_layers if hasattr(layer, "units")]
    ends_in_one_unit = widths[-1:] == [1]
    if not ends_in_one_unit:
        return False
    last = last_layers[-1]
    if getattr(last, "axis", -1) != -1:
        return False
    activation = getattr(last, "activation", type(last))
    name: str = getattr(activation, "__name__", "")
    return name.lower().startswith("softmax")


def _session_of(variables: List[Any]) -> Any:
    """The open session that holds these variables. Asking Keras for it could make one, or add operations."""
    for session in _known_sessions():
        graph = getattr(session, "graph", None)
        if variables and graph is variables[0].graph and not session._closed:
            return session
    return None


def _known_sessions() -> List[Any]:
    """TensorFlow's default session, and that of each Keras. Any of them may be None."""
    ops = sys.modules["tensorflow.python.framework.ops"]
    found = [ops.get_default_session()]
    names = ["%s.backend" % package for package in PACKAGES]
    names.append("keras.backend.tensorflow_backend")
    for name in names:
        held = None
        if name in sys.modules:
            held = vars(sys.modules[name]).get("_SESSION")
        found.append(getattr(held, "session", held))  # Some releases keep one session for each thread.
    return found
