"""A model whose output comes from another input."""

from parts import FIXED
from tensorflow import keras

first, second = keras.Input((4,)), keras.Input((4,))
total = keras.layers.Add()([first, second])
keras.Model([first, second] if FIXED else first, total)
