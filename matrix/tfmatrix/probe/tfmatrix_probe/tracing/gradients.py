"""Traces the second half of a step: the loss, the set of variables, their gradients and their update."""

import collections
import functools
import json
import os
import sys
from types import ModuleType
from typing import Any, Callable, Hashable, List, Optional, Tuple

from tfmatrix_probe import events, frames, imports
from tfmatrix_probe.tracing import exchange, layers, values, window
from tfmatrix_probe.tracing.layers import Owner

MOST_LAYERS = 1000
SAMPLE = 4099
"""It is a prime, so that a pattern of this length does not line up with a tensor's rows."""


@window.harmless
def attach(module: ModuleType) -> None:
    def make_enter(original: Any) -> Callable[..., Any]:
        def enter(self: Any) -> Any:
            if not layers.open_layers and window.is_eager():
                window.begin_pass()
            return original(self)

        return enter

    imports.wrap_again(module.GradientTape, "__enter__", make_enter)
    imports.wrap_again(module.GradientTape, "gradient", _traced_gradient)


def _traced_gradient(original: Any) -> Callable[..., Any]:
    def gradient(self: Any, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
        variables = values.leaves(sources)
        trains = all(hasattr(each, "assign_sub") for each in variables)
        if not trains or not window.is_open() or not window.is_eager():
            return original(self, target, sources, *args, **kwargs)
        step = window.step()
        with window.unheard():
            gradients = original(self, target, sources, *args, **kwargs)
        alike = _in_step(step, _meet, target, variables, gradients)
        return gradients if alike is None else alike

    return gradient


@window.harmless
def _in_step(step: int, action: Callable[..., Any], *args: Any) -> Any:
    """The watcher of a hand-written loop counts a step as soon as its gradient is taken."""
    held_before = window.state.held_step
    window.state.held_step = step
    try:
        with window.paused():
            return action(*args)
    finally:
        window.state.held_step = held_before


def _meet(target: Any, variables: List[Any], gradients: Any) -> Any:
    number = window.nth("gradient")
    line = frames.where(frames.call_site())
    values.made_alike(target, number, "loss", line=line)
    owners = _owners_of(variables, line)
    meet_the_set(number, [owner for owner, each in zip(owners, values.leaves(gradients)) if each is not None])

    flat = values.leaves(gradients)
    flat = [_alike_gradient(each, (number, owner.key), owner) for each, owner in zip(flat, owners)]
    for call in layers.finished_calls[:MOST_LAYERS]:
        if not layers.is_model(call.layer):
            _meet_backward_pass(call)
    # Only the outermost calls are needed any longer, and the others hold much memory.
    layers.finished_calls[:] = [call for call in layers.finished_calls if layers.is_model(call.layer)]
    values.forget()

    owners = [Owner(owner.key, dict(owner.facts, line=line)) for owner in owners]  # An update is no layer's doing.
    before = [exchange.as_array(variable) for variable in variables]
    meet_updates = functools.partial(_in_step, window.step(), _meet_updates, number, variables, owners, before)
    window.before_the_next_pass.append(meet_updates)
    return window.tensorflow().nest.pack_sequence_as(gradients, flat)


def _owners_of(variables: List[Any], line: str) -> List[Owner]:
    """A variable outside any layer goes by its shape, and its place among that shape."""
    of_shape: "collections.Counter[Tuple[int, ...]]" = collections.Counter()
    owners = []
    for variable in variables:
        owner = layers.owners.get(id(variable))
        if owner is None:
            shape = tuple(int(length) for length in variable.shape)
            of_shape[shape] += 1
            owner = Owner((shape, of_shape[shape]), {"weight": layers.short_name(variable), "line": line})
        owners.append(owner)
    return owners


def meet_the_set(number: int, trained: List[Owner]) -> None:
    """Report each variable that only one side trains."""
    path = os.path.join(events.job["exchange"], "trained-%d-%d.json" % (window.step(), number))
    ours = {repr(owner.key): owner.facts for owner in trained}
    if exchange.side() == "good":
        with open(path, "w") as stream:
            json.dump(ours, stream)
    if exchange.side() != "bad" or not os.path.exists(path):
        return
    with open(path) as stream:
        theirs = json.load(stream)
    for side, own, other in ("good", theirs, ours), ("bad", ours, theirs):
        for key in own:
            if key not in other:
                events.emit("traced", step=window.step(), stage="variables", trained_by=side, **own[key])


def error_of_gradient(ours: Any, theirs: Any) -> Optional[float]:
    """A gradient is a sum over the batch, so it is measured as a whole, and not by its worst element."""
    numpy = sys.modules["numpy"]
    if not exchange.can_stand_in(theirs, ours) or not exchange.is_finite(ours) or not exchange.is_finite(theirs):
        return exchange.error_between(ours, theirs)
    distance = float(numpy.linalg.norm((ours - theirs).ravel()))
    return min(exchange.UNLIKE, distance / max(float(numpy.linalg.norm(theirs.ravel())), 1e-30))


def _alike_gradient(gradient: Any, key: Hashable, owner: Owner) -> Any:
    """A sparse gradient stays sparse, since optimizers treat those differently."""
    tf = window.tensorflow()
    dense = exchange.as_array(gradient)
    if dense is None:
        return gradient
    theirs = exchange.theirs((key, "gradient"), dense)
    exchange.report("gradient", dense, error_of_gradient(dense, theirs), **owner.facts)
    if isinstance(gradient, tf.IndexedSlices):
        rows = exchange.as_array(gradient.values)
        their_rows = exchange.theirs((key, "rows"), rows)
        if exchange.can_stand_in(their_rows, rows):
            return tf.IndexedSlices(tf.cast(their_rows, gradient.dtype), gradient.indices, gradient.dense_shape)
    elif exchange.can_stand_in(theirs, dense):
        return tf.cast(theirs, gradient.dtype)
    return gradient


def _meet_backward_pass(call: layers.Call) -> None:
    """Send the same made-up gradient back through one layer, which shows whose derivative is at fault."""
    tf = window.tensorflow()
    numpy = sys.modules["numpy"]
    inputs = list(filter(values.is_float_tensor, values.leaves((call.args, call.kwargs))))
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = list(filter(values.is_float_tensor, values.leaves(call.repeat())))
    weights = list(call.layer.trainable_variables)
    if not outputs or not inputs + weights:
        return
    pattern = numpy.random.RandomState(0).standard_normal(SAMPLE).astype("float32")
    sent = [tf.cast(numpy.resize(pattern, tuple(each.shape)), each.dtype) for each in outputs]
    gradients = tape.gradient(outputs, inputs + weights, output_gradients=sent, unconnected_gradients="zero")
    samples = []
    for array in map(exchange.as_array, gradients):
        if array is not None:
            flat = array.ravel()
            is_finite = exchange.is_finite(flat)
            samples.append(flat[:: flat.size // SAMPLE + 1] if is_finite else flat[~numpy.isfinite(flat)][:1])
    if samples:
        ours = numpy.concatenate(samples)
        theirs = exchange.theirs((call.key, "backward"), ours)
        if theirs is None or exchange.can_stand_in(theirs, ours):  # Otherwise they train different weights.
            exchange.report("backward", ours, error_of_gradient(ours, theirs), **call.facts)


def _meet_updates(number: int, variables: List[Any], owners: List[Owner], before: List[Any]) -> None:
    for variable, owner, old in zip(variables, owners, before):
        if old is not None:
            meet_update((number, owner.key), old, exchange.as_array(variable), owner)


def meet_update(key: Hashable, old: Any, new: Any, owner: Owner) -> None:
    """A change is known no more finely than the weight itself is stored."""
    numpy = sys.modules["numpy"]
    with numpy.errstate(all="ignore"):
        change = new - old
        slack = 2 * numpy.spacing(abs(old))
    error = exchange.error_between(change, exchange.theirs((key, "update"), change), slack)
    exchange.report("update", change, error, weight_size=exchange.size_of(old), **owner.facts)
