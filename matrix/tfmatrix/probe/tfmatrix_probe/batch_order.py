"""Under `--compare`, gives every release the same batches in the same order.

Releases shuffle in different ways, and start a different number of passes over the data. So the rows are shuffled once,
before Keras sees them, and every epoch has that order.
"""

import inspect
import sys
from types import ModuleType
from typing import Any, Callable, Dict, Iterator, Optional, Tuple

from tfmatrix_probe import events, imports, seeding

ARRAYS_OF_FIT = ("x", "y", "sample_weight")
Arguments = Tuple[Any, Dict[str, Any]]
harmless = events.harmless("the order of batches")


def register() -> None:
    imports.on_import("tensorflow.python.data.ops.dataset_ops", _attach_datasets)


@harmless
def _attach_datasets(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def shuffle(self: Any, buffer_size: Any, seed: Any = None, *args: Any, **kwargs: Any) -> Any:
            events.tell_once("set", "numpy_order")
            kwargs.pop("reshuffle_each_iteration", None)
            return original(self, buffer_size, seed, False, *args[1:], **kwargs)

        return shuffle

    imports.wrap(vars(module).get("DatasetV2", module.Dataset), "shuffle", make)


@harmless
def shuffled_once(fit: Any, model: Any, args: Any, kwargs: Dict[str, Any]) -> Optional[Arguments]:
    """The arguments of a `fit` that no longer shuffles, or None to leave them as they are."""
    try:
        bound = inspect.signature(fit).bind(model, *args, **kwargs)
    except TypeError:
        return None
    given = bound.arguments
    if "shuffle" not in bound.signature.parameters or not given.get("shuffle", True):
        return None
    arrays = [leaf for name in ARRAYS_OF_FIT for leaf in _leaves(given.get(name))]
    if arrays and all(map(_has_rows, arrays)) and len(set(map(len, arrays))) == 1:
        order = _order(len(arrays[0]), given.get("validation_split") or 0)
        for name in set(given).intersection(ARRAYS_OF_FIT):
            given[name] = _reordered(given[name], order)
    elif not hasattr(given.get("x", given.get("generator")), "on_epoch_end"):
        return None  # Of the other inputs, Keras shuffles only a Sequence.
    given["shuffle"] = False
    events.tell_once("set", "numpy_order")
    return bound.args[1:], bound.kwargs


def _leaves(structure: Any) -> Iterator[Any]:
    if type(structure) is dict:
        structure = list(structure.values())
    if type(structure) in (list, tuple):
        for inner in structure:
            yield from _leaves(inner)
    elif structure is not None:
        yield structure


def _has_rows(value: Any) -> bool:
    is_in_memory = type(value).__name__ in ("ndarray", "EagerTensor", "DataFrame", "Series")
    return is_in_memory and len(value.shape) > 0


def _order(count: int, validation_split: float) -> Any:
    """The last rows stay where they are, since Keras takes its validation data from there."""
    numpy = sys.modules["numpy"]
    trained = int(count * (1 - validation_split))
    order = numpy.arange(count)
    order[:trained] = numpy.random.RandomState(seeding.next_seed("rows")).permutation(trained)
    return order


def _reordered(structure: Any, order: Any) -> Any:
    if structure is None:
        return None
    if type(structure) is dict:
        return {key: _reordered(inner, order) for key, inner in structure.items()}
    if type(structure) in (list, tuple):
        return type(structure)(_reordered(inner, order) for inner in structure)
    if hasattr(structure, "iloc"):
        return structure.iloc[order]
    if hasattr(structure, "numpy"):
        return sys.modules["tensorflow"].gather(structure, order)
    return structure[order]
