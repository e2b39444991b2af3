"""Looks for NaN and infinity in trainable weights, which a good-looking loss can hide."""

import sys
from typing import Any, Iterable, Optional

from tfmatrix_probe import events


def report(variables: Iterable[Any], values: Iterable[Any], step: Optional[int]) -> None:
    numpy = sys.modules["numpy"]
    for variable, value in zip(variables, values):
        array = numpy.asarray(value)
        if array.dtype.kind in "fc" and not numpy.isfinite(array).all():
            name = getattr(variable, "path", None) or variable.name
            events.emit("weights", name=name, count=int((~numpy.isfinite(array)).sum()), size=int(array.size), n=step)
            return


def is_eager() -> bool:
    context = sys.modules.get("tensorflow.python.eager.context")
    return bool(context and context.executing_eagerly())


def scalar(value: Any) -> Optional[float]:
    """A loss as a number: the mean, if it has a value for each example."""
    if value is None or isinstance(value, float):
        return value
    if type(value).__name__ == "EagerTensor" and not value._rank():  # an eager scalar, by the quickest way
        return float(value._numpy())
    array = sys.modules["numpy"].asarray(value.numpy() if hasattr(value, "numpy") else value)
    if array.dtype.kind not in "fiuV" or not array.size:
        return None
    return float(array.item() if array.size == 1 else array.astype("float64").mean())


def read(variable: Any) -> float:
    """A scalar variable's value. For a plain one, the raw operation takes a third of the time of `numpy()`."""
    if type(variable).__name__ == "ResourceVariable":
        operations = sys.modules["tensorflow.python.ops.gen_resource_variable_ops"]
        return float(operations.read_variable_op(variable.handle, variable.dtype)._numpy())
    return float(variable.numpy())
