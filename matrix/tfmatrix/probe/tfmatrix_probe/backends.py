"""Which library does the script's arithmetic: TensorFlow, or another of Keras 3's backends."""

import sys
from typing import Any

NAMES = ("tensorflow", "jax", "torch")
KERAS_CONFIG = "keras.src.backend.config"
"""Keras 3 chooses its backend while it imports this module."""


def of_keras() -> str:
    """TensorFlow, unless Keras 3 has been imported with another."""
    config = sys.modules.get(KERAS_CONFIG)
    return str(getattr(config, "_BACKEND", "tensorflow"))


def in_use() -> str:
    """Empty if none has been imported. One may import another, so Keras' choice comes first."""
    for name in (of_keras(), *NAMES):
        if name in sys.modules:
            return name
    return ""


def eager_context() -> Any:
    """TensorFlow's eager context, or None if it has made none. Asking TensorFlow for it would make one."""
    module = sys.modules.get("tensorflow.python.eager.context")
    return getattr(module, "_context", None)


def started_eager_context() -> Any:
    """The eager context if its runtime has started, and otherwise None."""
    context = eager_context()
    if getattr(context, "_context_handle", None) is None:
        return None
    return context
