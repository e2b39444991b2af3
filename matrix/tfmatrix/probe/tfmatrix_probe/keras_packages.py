"""Where each generation of Keras keeps its classes."""

from types import ModuleType
from typing import Callable

from tfmatrix_probe import imports

PACKAGES = (
    "tensorflow.contrib.keras.python.keras",
    "tensorflow.python.keras",
    "tensorflow.python.keras._impl.keras",
    "keras",
    "keras.src",
    "tf_keras.src",
)
LAYER_MODULES = ("engine.base_layer", "engine.base_layer_v1", "layers.layer")


def on_layer_module(action: Callable[[ModuleType], None]) -> None:
    """Act on each module that defines a base class `Layer`, once it has been imported."""

    def if_it_defines_one(module: ModuleType) -> None:
        layer_class = vars(module).get("Layer")
        if isinstance(layer_class, type) and "add_weight" in vars(layer_class):
            action(module)

    for package in PACKAGES:
        for name in LAYER_MODULES:
            imports.on_import("%s.%s" % (package, name), if_it_defines_one)


def is_keras_own(cls: type) -> bool:
    return cls.__module__.startswith(("keras.", "tf_keras.", "tensorflow.", "tensorflow_core."))
