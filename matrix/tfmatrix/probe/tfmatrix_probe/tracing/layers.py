"""Traces the calls of Keras layers. Keras' own layers count as one piece, since releases build them differently."""

import collections
import inspect
import sys
import weakref
from types import ModuleType
from typing import Any, Callable, Dict, Hashable, List, NamedTuple, Optional, Set, Tuple

from tfmatrix_probe import frames, imports, keras_packages, seeding
from tfmatrix_probe.tracing import exchange, values, window

NOT_IN_EVERY_RELEASE = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer", "InputLayer", "InstanceMethod")
"""Keras 2 makes a layer of a bare operation, and Keras 3 does not."""


class Call(NamedTuple):
    layer: Any
    key: Hashable
    args: Any
    kwargs: Any
    facts: Dict[str, Any]
    is_in_training: bool
    """A layer around it was called so, which Keras hands down by itself."""

    def repeat(self) -> Any:
        kwargs = dict(self.kwargs)
        if self.is_in_training and len(self.args) == 1 and kwargs.get("training") is None:
            kwargs["training"] = True
        return self.layer(*self.args, **kwargs)


class Owner(NamedTuple):
    """Which layer a weight belongs to. The key is the same in every release."""

    key: Hashable
    facts: Dict[str, Any]


class _State:
    collected: Optional[List[Tuple[Dict[str, Any], Any]]] = None
    """While this is a list, it gets each layer's output, and nothing is traced."""
    is_in_training = False


state = _State()
open_layers: List[Any] = []
finished_calls: List[Call] = []
"""Those of the present pass, the inner ones before the outer."""
owners: Dict[int, Owner] = {}
_lines: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()
_adopted: Set[Tuple[int, int]] = set()


@window.harmless
def attach(module: ModuleType) -> None:
    signature = inspect.signature(module.Layer.__init__)
    imports.wrap_again(module.Layer, "__init__", imports.followed_by(_note_line))
    # Keras 3 reads the parameters of a layer's `__init__`, and does not look behind a wrapper for them.
    vars(module.Layer)["__init__"].__signature__ = signature
    imports.wrap_again(module.Layer, "__call__", _traced_call)


@window.harmless
def _note_line(layer: Any) -> None:
    """The line that made the layer, which is not the one on which its own class calls `super().__init__`."""
    for frame in frames.outwards(sys._getframe()):
        is_its_own_init = frame.f_code.co_name == "__init__" and frames.variables(frame).get("self") is layer
        if frames.is_users(frame.f_code.co_filename) and not is_its_own_init:
            _lines[layer] = frames.describe(frame.f_code.co_filename, frame.f_lineno)
            return


def is_model(layer: Any) -> bool:
    return hasattr(type(layer), "train_on_batch")


def is_one_piece(layer: Any) -> bool:
    own_classes = filter(keras_packages.is_keras_own, type(layer).__mro__)
    return any(".layers." in cls.__module__ and cls.__name__ not in ("Layer", "Lambda") for cls in own_classes)


def is_inside_one_piece() -> bool:
    return bool(open_layers) and is_one_piece(open_layers[-1])


def facts_of(layer: Any) -> Dict[str, Any]:
    parents = [str(each.name) for each in open_layers if each is not layer]
    return {"layer": str(layer.name), "parents": parents, "line": _lines.get(layer, ""), "is_model": is_model(layer)}


def _traced_call(original: Any) -> Callable[..., Any]:
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if is_inside_one_piece() or type(self).__name__ in NOT_IN_EVERY_RELEASE:
            return original(self, *args, **kwargs)
        if state.collected is not None:
            result = _inside(original, self, args, kwargs)
            state.collected.append((facts_of(self), result))
            return result
        if not window.is_listening() or not window.is_eager():
            return original(self, *args, **kwargs)
        if not open_layers:
            window.begin_pass()
        if not window.is_open() or not _has_values((args, kwargs)):
            return original(self, *args, **kwargs)

        entered = _enter(self, args, kwargs)
        if entered is None:
            with window.unheard():
                return original(self, *args, **kwargs)
        draws_before = seeding.state.unrepeatable_draws
        result = _inside(original, self, entered.args, entered.kwargs)
        has_drawn = seeding.state.unrepeatable_draws > draws_before
        alike = _leave(entered, result, has_drawn)
        return result if alike is None else alike

    return call


def _inside(original: Any, layer: Any, args: Any, kwargs: Any) -> Any:
    was_in_training = state.is_in_training
    if isinstance(kwargs.get("training"), bool):
        state.is_in_training = kwargs["training"]
    open_layers.append(layer)
    try:
        return original(layer, *args, **kwargs)
    finally:
        state.is_in_training = was_in_training
        open_layers.pop()


def _has_values(structure: Any) -> bool:
    """A layer that is being wired into a model is called on symbols."""
    names = {type(leaf).__name__ for leaf in values.leaves(structure)}
    return "KerasTensor" not in names and not names.isdisjoint(("EagerTensor", "ndarray"))


def _name_in_every_release(layer: Any) -> str:
    if is_model(layer):
        return "model"
    return str(layer.name)


@window.harmless
def _enter(layer: Any, args: Any, kwargs: Any) -> Optional[Call]:
    """None for one more of a line's many calls, such as a loop that predicts."""
    is_a_bare_call = not open_layers and window.state.held_step is None and not _is_under_a_tape()
    if is_a_bare_call and not window.is_an_early_call("layer"):
        return None
    name = _name_in_every_release(layer)
    key = (name, window.nth("layer", name))
    facts = facts_of(layer)
    with window.paused():
        _meet_weights(layer, facts)
        args, kwargs = values.made_alike((args, kwargs), key, "input", **facts)
    return Call(layer, key, args, kwargs, facts, state.is_in_training)


def _is_under_a_tape() -> bool:
    module = sys.modules.get("tensorflow.python.eager.record") or sys.modules["tensorflow.python.eager.tape"]
    return bool(module.could_possibly_record())


@window.harmless
def _leave(call: Call, result: Any, has_drawn: bool) -> Any:
    finished_calls.append(call)
    with window.paused():
        _meet_weights(call.layer, call.facts)  # A layer may make its weights in its first call.
        inputs = filter(lambda array: array is not None, map(exchange.as_array, values.leaves(call.args)))
        inputs_finite = all(map(exchange.is_finite, inputs))
        return values.made_alike(
            result, call.key, "forward", has_drawn=has_drawn, inputs_finite=inputs_finite, **call.facts
        )


def _meet_weights(layer: Any, facts: Dict[str, Any]) -> None:
    """Releases name weights differently, so a weight goes by its layer, its shape and its place among that shape."""
    if not getattr(layer, "built", False):
        return
    of_shape: "collections.Counter[Tuple[int, ...]]" = collections.Counter()
    for variable in _own_weights(layer):
        shape = tuple(int(length) for length in variable.shape)
        of_shape[shape] += 1
        if (window.step(), id(variable)) in _adopted:
            continue
        _adopted.add((window.step(), id(variable)))
        key = (_name_in_every_release(layer), shape, of_shape[shape])
        owner = Owner((key, window.nth("weight", key)), dict(facts, weight=short_name(variable)))
        owners[id(variable)] = owners[id(getattr(variable, "_value", variable))] = owner
        values.adopt_weight(variable, owner.key, **owner.facts)


def _own_weights(layer: Any) -> List[Any]:
    if is_one_piece(layer) or not hasattr(layer, "_flatten_layers"):
        return list(layer.weights)
    of_inner_layers: Set[int] = set()
    for inner in layer._flatten_layers(include_self=False, recursive=False):
        of_inner_layers.update(map(id, inner.trainable_variables))
    return [variable for variable in layer.trainable_variables if id(variable) not in of_inner_layers]


def short_name(variable: Any) -> str:
    return str(variable.name).rpartition("/")[2].partition(":")[0]
