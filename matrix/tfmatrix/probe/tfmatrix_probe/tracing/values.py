"""Puts the good cell's value in the place of a tensor or a weight."""

from typing import Any, Dict, Hashable, List, Tuple

from tfmatrix_probe.tracing import exchange, window

RIDERS = ("_keras_mask", "_keras_logits")
"""Keras hangs these on a tensor, and later layers and losses look for them there."""
_met: Dict[int, Tuple[Any, Hashable]] = {}
"""The tensors of this pass that have been met, by identity, each with its key."""


def forget() -> None:
    _met.clear()


def leaves(structure: Any) -> List[Any]:
    return list(window.tensorflow().nest.flatten(structure))


def is_float_tensor(value: Any) -> bool:
    return type(value).__name__ == "EagerTensor" and bool(value.dtype.is_floating)


def made_alike(structure: Any, key: Hashable, stage: str, **facts: Any) -> Any:
    """Report each tensor in the structure, and return the structure with the good cell's values."""
    flat = leaves(structure)
    number = 0
    is_changed = False
    for position, leaf in enumerate(flat):
        array = exchange.as_array(leaf)
        if array is None or array.dtype.kind == "b" or hasattr(leaf, "assign"):
            continue  # Releases hand masks on in different ways.
        number += 1
        flat[position] = _alike(leaf, array, (key, stage, number), stage, facts)
        is_changed = is_changed or flat[position] is not leaf
    if not is_changed:
        return structure
    return window.tensorflow().nest.pack_sequence_as(structure, flat)


def _alike(leaf: Any, array: Any, key: Hashable, stage: str, facts: Dict[str, Any]) -> Any:
    _, earlier_key = _met.get(id(leaf), (None, None))
    theirs = exchange.theirs(key, array, same_as=earlier_key)
    error = exchange.error_between(array, theirs)
    can_stand_in = exchange.can_stand_in(theirs, array)
    # Rounding can put a unit on either side of a ReLU's corner, which changes its gradient by far more than rounding.
    turns_a_corner = can_stand_in and bool(error) and bool(((array == 0) != (theirs == 0)).any())
    precision = getattr(leaf.dtype, "name", "")
    exchange.report(stage, array, error, precision=precision, turns_a_corner=turns_a_corner, **facts)

    result = leaf
    if error and can_stand_in:
        result = _standing_in(leaf, theirs)
    _share_logits(result, key)
    _met[id(result)] = (result, key)
    return result


def _share_logits(tensor: Any, key: Hashable) -> None:
    """A cross-entropy starts from the logits behind a softmax, so those must be the good cell's too."""
    logits = getattr(tensor, "_keras_logits", None)
    array = exchange.as_array(logits)
    if array is None:
        return
    theirs = exchange.theirs((key, "logits"), array)
    if exchange.can_stand_in(theirs, array):
        tensor._keras_logits = _standing_in(logits, theirs)


def _standing_in(leaf: Any, theirs: Any) -> Any:
    """It has their values, and passes a gradient straight on to the tensor that it replaces."""
    tf = window.tensorflow()
    if type(leaf).__name__ != "EagerTensor":
        return theirs.astype(leaf.dtype)
    constant = tf.cast(tf.constant(theirs), leaf.dtype)

    def swap(original: Any) -> Any:
        return tf.identity(constant), tf.identity

    result = constant
    if leaf.dtype.is_floating:
        result = tf.custom_gradient(swap)(leaf)
    for name in RIDERS:
        if getattr(leaf, name, None) is not None:
            setattr(result, name, getattr(leaf, name))
    return result


def adopt_weight(variable: Any, key: Hashable, **facts: Any) -> None:
    array = exchange.as_array(variable)
    if array is None:
        return
    theirs = exchange.theirs((key, "weight"), array)
    error = exchange.error_between(array, theirs)
    exchange.report("weight", array, error, **facts)
    if error and exchange.can_stand_in(theirs, array):
        variable.assign(theirs)
