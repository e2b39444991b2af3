"""Which library does the script's arithmetic: TensorFlow, or another of Keras 3's backends."""

import sys

NAMES = ("tensorflow", "jax", "torch")


def of_keras() -> str:
    """TensorFlow, unless Keras 3 has been imported with another."""
    config = sys.modules.get("keras.src.backend.config")
    return str(getattr(config, "_BACKEND", "tensorflow"))


def in_use() -> str:
    """Empty if none has been imported. One may import another, so Keras' choice comes first."""
    return next((name for name in (of_keras(), *NAMES) if name in sys.modules), "")
