"""Code that makes arrays of the same shape and type as those that a script was seen to use."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field

IMPORTS = {"np": "import numpy as np", "tf": "import tensorflow as tf"}
MAKERS = ("RandomState", "zeros", "ones", "full", "arange", "range")
"""An expression of NumPy or TensorFlow alone that has one of these words needs no data."""
BATCHES = 4


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: str
    is_tensor: bool = False
    low: float = 0
    high: float = 1
    is_finite: bool = True
    file: str = ""


@dataclass(frozen=True)
class Value:
    """What the recorder says of a value. All of it is empty for one that cannot be written as code."""

    literal: str = ""
    array: Array | None = None
    container: str = ""
    """`tuple`, `list`, `dict` or `dataset`. A dataset has one item, which is its element."""
    items: dict[str, "Value"] = field(default_factory=dict)
    """In a dictionary, by the source of each key."""

    @property
    def has_arrays(self) -> bool:
        return self.array is not None or any(item.has_arrays for item in self.items.values())

    @property
    def is_finite(self) -> bool:
        if self.array:
            return self.array.is_finite
        return all(item.is_finite for item in self.items.values())

    @property
    def files(self) -> list[str]:
        if self.array and self.array.file:
            return [self.array.file]
        return [file for item in self.items.values() for file in item.files]


def source_for(value: Value, seed: int, like_the_data: bool) -> str:
    """With `like_the_data`, numbers have the range of the real ones. They are always finite."""
    if not value.has_arrays:
        return ""
    return written(value, lambda array: _generated(array, seed, like_the_data))


def with_a_missing_row(array: Array) -> str:
    source = _generated(array, 0, like_the_data=False)
    if array.is_finite or not source:
        return source
    shorter = dataclasses.replace(array, shape=(array.shape[0] - 1, *array.shape[1:]))
    row = min(1, shorter.shape[0])
    return f"np.insert({_generated(shorter, 0, like_the_data=False)}, {row}, np.nan, axis=0)"


def written(value: Value, source_of: Callable[[Array], str]) -> str:
    """The value as code. It is empty if some part of it cannot be written."""
    if value.array:
        source = source_of(value.array)
        return f"tf.constant({source})" if source and value.array.is_tensor else source
    parts = {key: written(item, source_of) for key, item in value.items.items()}
    if not parts or not all(parts.values()):
        return value.literal
    if value.container == "dict":
        return "{" + ", ".join(f"{key}: {part}" for key, part in parts.items()) + "}"
    listed = ", ".join(parts.values())
    if value.container == "dataset":
        return f"tf.data.Dataset.from_tensors({listed}).repeat({BATCHES})"
    return f"[{listed}]" if value.container == "list" else f"({listed},)"


def _generated(array: Array, seed: int, like_the_data: bool) -> str:
    random = f"np.random.RandomState({seed})"
    lengths = ", ".join(map(str, array.shape))
    shape = lengths if len(array.shape) == 1 else f"({lengths})"
    if array.dtype == "str":
        return f"np.full({shape}, 'text')"
    if not array.shape:
        return ""
    if array.dtype == "bool":
        return f"({random}.rand({lengths}) < 0.5)"
    if "int" in array.dtype:
        source = f"{random}.randint({int(array.low)}, {int(array.high) + 1}, {shape})"
    elif like_the_data:
        source = f"{random}.uniform({array.low:.2g}, {array.high:.2g}, {shape})"
    else:
        source = f"{random}.{'randn' if array.low < 0 else 'rand'}({lengths})"
    if array.dtype in ("float64", "int64"):
        return source
    return f"{source}.astype({array.dtype!r})"
