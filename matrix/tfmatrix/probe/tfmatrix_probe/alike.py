"""Under `--compare`, makes a cell compute like its reference, and reports what may still differ by design."""

import functools
import inspect
import sys
from types import ModuleType
from typing import Any, Callable, Dict, Set, Tuple

from tfmatrix_probe import backends, events, imports, steps

harmless = events.harmless("the settings for --compare")
_told: Set[Tuple[str, str]] = set()


def register() -> None:
    for name in backends.NAMES:
        imports.on_import(name, lambda module: steps.final_checks.append(_report_precision))
    imports.on_import("keras.src.random.seed_generator", _watch_draws)
    imports.on_import("keras", _attach_trainer)
    if events.job["gpu"]:
        imports.on_import("tensorflow.python.framework.config", _full_precision_in_tensorflow)
        imports.on_import("jax", _full_precision_in_jax)
        imports.on_import("torch", _full_precision_in_torch)
    if events.job["backend"]:
        imports.on_import("keras.src.backend", _seed_with_numpy)
        imports.on_import("keras.src.trainers.data_adapters.array_data_adapter", _shuffle_with_numpy)


def _tell(event: str, what: str) -> None:
    """Say each thing once."""
    news = (event, what)
    if news not in _told:
        _told.add(news)
        events.emit(event, what=what)


@harmless
def _full_precision_in_tensorflow(config: ModuleType) -> None:
    if hasattr(config, "enable_tensor_float_32_execution"):  # TF32 came with TensorFlow 2.4.
        config.enable_tensor_float_32_execution(False)
        _tell("set", "no_tf32")


@harmless
def _full_precision_in_jax(jax: ModuleType) -> None:
    if jax.config.jax_default_matmul_precision is None:
        jax.config.update("jax_default_matmul_precision", "highest")
        _tell("set", "no_tf32")


@harmless
def _full_precision_in_torch(torch: ModuleType) -> None:
    torch.backends.cudnn.allow_tf32 = False  # For matrix products, it is off already.
    _tell("set", "no_tf32")


def _uses_tf32() -> bool:
    """Whether the script has turned it on again."""
    backend = backends.in_use()
    library = sys.modules[backend]
    if backend == "jax":
        return library.config.jax_default_matmul_precision not in ("highest", "float32")
    if backend == "torch":
        return bool(library.backends.cudnn.allow_tf32 or library.backends.cuda.matmul.allow_tf32)
    config: Any = sys.modules.get("tensorflow.python.framework.config")
    if not hasattr(config, "tensor_float_32_execution_enabled"):
        return False
    return bool(config.tensor_float_32_execution_enabled())


@harmless
def _report_precision() -> None:
    if events.job["gpu"] and _uses_tf32():
        _tell("precision", "tf32")


def describe_model(model: Any) -> None:
    """Call this for a Keras model that trains."""
    if not events.job["compare"]:
        return
    if hasattr(model, "_flatten_layers"):
        for layer in model._flatten_layers():
            precision = getattr(layer, "compute_dtype", "float32")
            _tell("precision", str(precision))
    is_compiled = getattr(model, "jit_compile", None) is True
    if is_compiled and backends.of_keras() == "tensorflow":
        _tell("draws", "under_xla")


@harmless
def _attach_trainer(keras: ModuleType) -> None:
    """Left to itself, Keras 3 on TensorFlow uses XLA only where there is a GPU."""

    def make(original: Any) -> Callable[..., Any]:
        def resolve(self: Any) -> Any:
            would_compile = original(self)
            if not would_compile or backends.of_keras() != "tensorflow":
                return would_compile
            _tell("set", "no_xla")
            return False

        return resolve

    for owner in keras.models.Model.__mro__:
        imports.wrap(owner, "_resolve_auto_jit_compile", make)


@harmless
def _watch_draws(module: ModuleType) -> None:
    """Dropout and its kin draw through a SeedGenerator, whose numbers each backend makes in its own way."""
    imports.wrap(module.SeedGenerator, "next", imports.followed_by(_after_drawing))


def _after_drawing(generator: Any) -> None:
    _tell("draws", "in_layers")


def _normal(random: Any, shape: Any, mean: float, stddev: float) -> Any:
    return random.normal(mean, stddev, shape)


def _uniform(random: Any, shape: Any, minval: float, maxval: float) -> Any:
    return random.uniform(minval, maxval, shape)


def _truncated_normal(random: Any, shape: Any, mean: float, stddev: float) -> Any:
    numpy = sys.modules["numpy"]
    values = numpy.asarray(random.standard_normal(shape))
    outside = abs(values) > 2
    while outside.any():
        values[outside] = random.standard_normal(outside.sum())
        outside = abs(values) > 2
    return mean + stddev * values


@harmless
def _seed_with_numpy(backend: ModuleType) -> None:
    """From one seed, each backend would make other initial weights."""
    draws: Dict[str, Callable[..., Any]] = {
        "normal": _normal,
        "uniform": _uniform,
        "truncated_normal": _truncated_normal,
    }
    for name, draw in draws.items():
        imports.wrap(backend.random, name, functools.partial(_drawn_by_numpy, draw))


def _drawn_by_numpy(draw: Callable[..., Any], original: Any) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(original).bind(*args, **kwargs)
        bound.apply_defaults()
        parameters = dict(bound.arguments)
        shape = parameters.pop("shape")
        seed = parameters.pop("seed")
        dtype = parameters.pop("dtype")
        if not _are_plain_numbers(shape, seed, parameters):
            return original(*args, **kwargs)
        _tell("set", "numpy_weights")
        random = sys.modules["numpy"].random.RandomState(seed % 2**32)
        values = draw(random, shape, **parameters)
        keras = sys.modules["keras"]
        if not dtype:
            dtype = keras.config.floatx()
        return keras.ops.convert_to_tensor(values, dtype)

    return function


def _are_plain_numbers(shape: Any, seed: Any, parameters: Dict[str, Any]) -> bool:
    if not isinstance(shape, (tuple, list)) or not isinstance(seed, int):
        return False
    if not all(isinstance(length, int) for length in shape):
        return False
    return all(isinstance(value, (int, float)) for value in parameters.values())


@harmless
def _shuffle_with_numpy(module: ModuleType) -> None:
    """Each backend would shuffle `fit`'s arrays in its own way, so they are shuffled once, before it sees them."""

    def make(original: Any) -> Callable[..., Any]:
        def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
            original(self, *args, **kwargs)
            _shuffle_once(self)

        return initialise

    imports.wrap(module.ArrayDataAdapter, "__init__", make)


@harmless
def _shuffle_once(adapter: Any) -> None:
    numpy = sys.modules["numpy"]
    tree = sys.modules["keras"].tree
    if not adapter._shuffle:
        return
    inputs = tree.flatten(adapter._inputs)
    if not all(isinstance(each, numpy.ndarray) for each in inputs):
        _tell("draws", "in_input")
        return
    order = numpy.random.RandomState(0).permutation(adapter._num_samples)
    adapter._inputs = tree.map_structure(lambda rows: rows[order], adapter._inputs)
    adapter._shuffle = False
    _tell("set", "numpy_order")
