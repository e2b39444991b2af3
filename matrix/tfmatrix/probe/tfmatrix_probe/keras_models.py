"""What is known of a Keras model that trains: its loops, its batches' losses and its weights."""

import sys
import weakref
from typing import Any, Dict, Iterable, List, Optional, Tuple

from tfmatrix_probe import alike, events, frames, steps, tensors, weights

PACKAGES = ("tensorflow.python.keras", "tensorflow.python.keras._impl.keras", "keras", "keras.src", "tf_keras.src")
FLOAT32_EPSILON = 1.2e-7
UNREAD = (None, 0.0, True)
"""A batch whose loss cannot be read is still a step, or a healthy `fit` would seem to hang or to train nothing."""
harmless = events.harmless("Keras")
_watchers: "weakref.WeakKeyDictionary[Any, ModelWatcher]" = weakref.WeakKeyDictionary()
_ids: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()


def id_of(model: Any) -> str:
    if model not in _ids:
        _ids[model] = events.new_id()
    return _ids[model]


def watcher_of(model: Any) -> "ModelWatcher":
    if model not in _watchers or _watchers[model].optimizer != id(getattr(model, "optimizer", None)):
        _watchers[model] = ModelWatcher(model)
    return _watchers[model]


class ModelWatcher:
    """One model under one optimizer. Compiling again starts other streams, since the loss may then mean more."""

    def __init__(self, model: Any) -> None:
        self.model = weakref.ref(model)
        self.optimizer = id(getattr(model, "optimizer", None))
        self.tracker: Any = None
        self.may_rise = False
        self._loops: Dict[Optional[frames.Site], weights.Watched] = {}
        self._looked = 0
        self.begin_epoch()

    def loop(self, site: Optional[frames.Site]) -> weights.Watched:
        """Each line that calls `fit` is a stage of its own. All calls of `train_on_batch` share the site None."""
        if site not in self._loops:
            stream = steps.stream("keras", next(events.serial), model=id_of(self.model()))
            stream.tell("applied")
            self._loops[site] = weights.Watched(stream, self._read_weights)
            self._loops[site].optimizer = lambda: getattr(self.model(), "optimizer", None)
        loop = self._loops[site]
        loop.stream.earlier = sum(other.stream.count for other in self._loops.values() if other is not loop)
        return loop

    @harmless
    def describe(self, stream: steps.Stream) -> None:
        """Facts that can explain a loop that learns nothing. The model must have been built."""
        model: Any = self.model()
        loss = getattr(model, "loss", None)
        loss_name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
        if "crossentropy" in loss_name.lower() and not self._has_own_step():
            stream.tell("cross_entropy")
        if not model.trainable_weights and not self._has_own_step():
            stream.tell("frozen")
        if _ends_in_softmax_over_one_unit(model):
            stream.tell("softmax_over_one")
        alike.describe_model(model)

    def begin_epoch(self) -> None:
        self._sum = self._count = 0.0
        self._sizes = (0.0, 0.0)

    @harmless
    def batch_loss(self, logs: Dict[str, Any], is_full: bool = False) -> Tuple[Optional[float], float, bool]:
        """The batch's own loss, how far rounding may have moved it, and whether there was a batch at all.

        From TensorFlow 2.2, Keras hands callbacks the mean since the epoch began, in which a jump all but vanishes.
        `is_full` says that the batch is known to be as large as the one before.
        """
        names = [name for name in logs if "loss" in name]
        self.may_rise = "loss" not in names and len(names) > 1
        shown = tensors.scalar(logs["loss" if "loss" in names else names[0]]) if names else None
        if self._looked < 3 and tensors.is_eager():
            self._looked += 1
            self._take_back_state()
            self.tracker = self._find_tracker(shown)
        if self.tracker is None:
            return shown, 0.0, True
        # Reading the count is half of what watching a step costs, so it is worked out where it can be.
        is_steady = is_full and self._sizes[0] == self._sizes[1] > 0
        count = self._count + self._sizes[1] if is_steady else self._read_count()
        if shown and not count:  # a callback of the script's resets the metrics after each batch
            self.begin_epoch()
            return shown, 0.0, True
        if shown is None or not count:
            return None, 0.0, bool(count) or self._has_own_step()
        if count <= self._count:  # the mean was reset
            self.begin_epoch()
        added, total = count - self._count, shown * count
        self._sizes = self._sizes[1], added if self._count else 0.0
        loss = (total - self._sum) / added if abs(total) != float("inf") else shown
        self._sum, self._count = total, count
        return loss, 2 * FLOAT32_EPSILON * abs(total) / added, True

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

    def _read_weights(self) -> Optional[Iterable[weights.Weight]]:
        model = self.model()
        if model is None or not getattr(model, "built", True):
            return None
        self._take_back_state()
        learning, others = split_weights(model)
        if self._has_own_step():  # it may learn in weights that no optimizer trains, as k-means does
            learning, others = learning + others, []
            if not learning:
                return None
        if tensors.is_eager():
            return weights.eager(learning, others)
        return weights.in_session(_session_of(learning + others), learning, others)


def split_weights(model: Any) -> Tuple[List[Any], List[Any]]:
    """The weights that learn, and the others. What metrics have summed is neither."""
    metrics = getattr(model, "metrics", None) or ()
    of_metrics = {id(variable) for metric in metrics for variable in getattr(metric, "variables", ())}
    learning, others = [], []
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
    if widths[-1:] != [1] or getattr(last_layers[-1], "axis", -1) != -1:
        return False
    activation = getattr(last_layers[-1], "activation", type(last_layers[-1]))
    return getattr(activation, "__name__", "").lower().startswith("softmax")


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
