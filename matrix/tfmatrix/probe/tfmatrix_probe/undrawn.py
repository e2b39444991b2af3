"""Turns dropout and random layers off, for the runs in which two releases must agree step by step."""

from types import ModuleType
from typing import Any, Callable

from tfmatrix_probe import events, imports, keras_packages

RATES = ("rate", "dropout", "recurrent_dropout", "_dropout", "stddev")
RANDOM_FAMILIES = ("Dropout", "GaussianNoise", "Cell", "Attention")
"""The layers whose rates are set to zero have one of these in the name of their class, or of a base class."""
harmless = events.harmless("dropout")


def register() -> None:
    keras_packages.on_layer_module(_attach_layers)
    imports.on_import("tensorflow.python.ops.nn_ops", _attach_operations)


@harmless
def _attach_layers(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            _zero_rates(self)
            _zero_rates(getattr(self, "cell", None))
            is_augmentation = type(self).__name__.startswith("Random") and keras_packages.is_keras_own(type(self))
            if is_augmentation and len(args) == 1:
                kwargs["training"] = False
            return original(self, *args, **kwargs)

        return call

    imports.wrap_again(module.Layer, "__call__", make)


@harmless
def _zero_rates(layer: Any) -> None:
    own_classes = filter(keras_packages.is_keras_own, type(layer).__mro__)
    names = " ".join(cls.__name__ for cls in own_classes)
    if not any(family in names for family in RANDOM_FAMILIES):
        return
    for name in RATES:
        rate = vars(layer).get(name)
        if isinstance(rate, float) and rate:
            setattr(layer, name, 0.0)


@harmless
def _attach_operations(module: ModuleType) -> None:
    """Newer releases keep tables of their public functions, so there the private one behind them is replaced."""

    def make(original: Any) -> Callable[..., Any]:
        def dropout(x: Any, *args: Any, **kwargs: Any) -> Any:
            return module.array_ops.identity(x)

        return dropout

    if "_dropout" in vars(module):
        imports.wrap(module, "_dropout", make)
    else:
        imports.wrap(module, "dropout", make)
        imports.wrap(module, "dropout_v2", make)
