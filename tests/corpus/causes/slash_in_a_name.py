"""A layer named like a scope."""

from parts import FIXED
from tensorflow import keras

keras.layers.Dense(1, name="block_dense" if FIXED else "block/dense")
