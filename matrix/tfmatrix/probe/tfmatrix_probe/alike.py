"""Under `--compare`, makes a cell compute like its reference, and reports what may still differ by design."""

import sys
from types import ModuleType
from typing import Any, Callable

from tfmatrix_probe import backends, batch_order, events, imports, initial_weights, steps

harmless = events.harmless("the settings for --compare")


def register() -> None:
    for name in backends.NAMES:
        imports.on_import(name, lambda module: steps.final_checks.append(_report_precision))
    if not events.job.get("own_draws"):
        initial_weights.register()
        batch_order.register()
    imports.on_import("keras", _attach_trainer)
    if events.job["gpu"]:
        imports.on_import("tensorflow.python.framework.config", _full_precision_in_tensorflow)
        imports.on_import("jax", _full_precision_in_jax)
        imports.on_import("torch", _full_precision_in_torch)


@harmless
def _full_precision_in_tensorflow(config: ModuleType) -> None:
    if hasattr(config, "enable_tensor_float_32_execution"):  # TF32 came with TensorFlow 2.4.
        config.enable_tensor_float_32_execution(False)
        events.tell_once("set", "no_tf32")


@harmless
def _full_precision_in_jax(jax: ModuleType) -> None:
    if jax.config.jax_default_matmul_precision is None:
        jax.config.update("jax_default_matmul_precision", "highest")
        events.tell_once("set", "no_tf32")


@harmless
def _full_precision_in_torch(torch: ModuleType) -> None:
    torch.backends.cudnn.allow_tf32 = False  # For matrix products, it is off already.
    events.tell_once("set", "no_tf32")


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
        events.tell_once("precision", "tf32")


def describe_model(model: Any) -> None:
    """Call this for a Keras model that trains."""
    if not events.job["compare"]:
        return
    if hasattr(model, "_flatten_layers"):
        for layer in model._flatten_layers():
            precision = getattr(layer, "compute_dtype", "float32")
            events.tell_once("precision", str(precision))


@harmless
def _attach_trainer(keras: ModuleType) -> None:
    """Left to itself, Keras 3 on TensorFlow uses XLA only where there is a GPU."""

    def make(original: Any) -> Callable[..., Any]:
        def resolve(self: Any) -> Any:
            would_compile = original(self)
            if not would_compile or backends.of_keras() != "tensorflow":
                return would_compile
            events.tell_once("set", "no_xla")
            return False

        return resolve

    for owner in keras.models.Model.__mro__:
        imports.wrap(owner, "_resolve_auto_jit_compile", make)
