"""A window that is larger than its input."""

from parts import FIXED
from tensorflow import keras

convolution = keras.layers.Conv2D(1, 5, padding="same" if FIXED else "valid")
convolution(keras.Input((3, 3, 1)))
