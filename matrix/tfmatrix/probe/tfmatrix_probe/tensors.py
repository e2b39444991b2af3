"""Reads TensorFlow's values without importing it."""

import contextlib
import sys
from typing import Any, ContextManager, Iterable, List, Optional, cast

from tfmatrix_probe import backends, events


def is_eager() -> bool:
    """Keras' other backends always have values at hand where the probe looks."""
    context = sys.modules.get("tensorflow.python.eager.context")
    is_executing = getattr(context, "executing_eagerly", None) or getattr(context, "in_eager_mode", None)
    if is_executing and is_executing():  # It has the first name from TensorFlow 1.7 on.
        return True
    return backends.of_keras() != "tensorflow"


def flatten(structure: Any) -> List[Any]:
    if hasattr(structure, "dtype"):  # This is the quickest way for a lone tensor or variable.
        return [structure]
    nest = sys.modules.get("tensorflow.python.util.nest")
    if nest is None:
        nest = sys.modules["keras"].tree
    return list(nest.flatten(structure))


def scalar(value: Any) -> Optional[float]:
    """A loss as a number: the mean, if it has a value for each example."""
    if value is None or isinstance(value, float):
        return value
    if type(value).__name__ == "EagerTensor" and not value._rank():  # This is the quickest way for an eager scalar.
        return float(value._numpy())
    if hasattr(value, "detach"):  # PyTorch's tensors may be on a card or hold a gradient.
        value = value.detach().cpu().double()
    numpy = sys.modules["numpy"]
    if hasattr(value, "numpy"):
        value = value.numpy()
    array = numpy.asarray(value)
    if array.dtype.kind not in "fiuV" or not array.size:
        return None
    if array.size == 1:
        return float(array.item())
    return float(array.astype("float64").mean())


def arrays_of_floats(outputs: Iterable[Any]) -> List[Any]:
    numpy = sys.modules["numpy"]
    arrays = []
    for output in outputs:
        if type(output).__name__ == "EagerTensor":
            output = output._numpy()
        if isinstance(output, (numpy.ndarray, numpy.generic)) and output.dtype.kind == "f":
            arrays.append(output)
    return arrays


def read(variable: Any) -> float:
    """A scalar variable's value. For a plain one, the raw operation takes a third of the time of `numpy()`."""
    if type(variable).__name__ == "ResourceVariable":
        operations = sys.modules["tensorflow.python.ops.gen_resource_variable_ops"]
        tensor = operations.read_variable_op(variable.handle, variable.dtype)
        return float(tensor._numpy())
    return float(variable.numpy())


def name_of(variable: Any) -> str:
    path = getattr(variable, "path", None)
    if path:
        return str(path)
    return str(variable.name)


def learning_rate(optimizer: Any) -> Optional[float]:
    """None for a schedule that the optimizer does not evaluate, and in graph mode."""
    with _on_the_cpu():
        rate = getattr(optimizer, "learning_rate", None)
    if isinstance(rate, float):
        return rate
    if hasattr(rate, "numpy") and is_eager():
        return scalar(rate)
    return None


def _on_the_cpu() -> ContextManager[Any]:
    """Keras evaluates a schedule when its rate is read, and TensorFlow would do that on a card."""
    if events.job["gpu"] and backends.in_use() == "tensorflow" and is_eager():
        return cast(ContextManager[Any], sys.modules["tensorflow"].device("/CPU:0"))
    return contextlib.ExitStack()
