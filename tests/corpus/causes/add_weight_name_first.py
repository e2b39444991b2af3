"""A weight's name by position, and its shape by keyword."""

from parts import FIXED
from tensorflow import keras

layer = keras.layers.Layer()
if FIXED:
    layer.add_weight(name="scale", shape=(4,))
else:
    layer.add_weight("scale", shape=(4,))
