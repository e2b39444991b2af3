"""A layer that is given the batch's shape."""

from parts import FIXED
from tensorflow import keras

if FIXED:
    keras.Sequential([keras.Input(batch_shape=(8, 4)), keras.layers.Dense(1)])
else:
    keras.Sequential([keras.layers.Dense(1, batch_input_shape=(8, 4))])
