"""A weight's name and shape, both by position."""

from parts import FIXED, X
from tensorflow import keras


class Scale(keras.layers.Layer):
    def build(self, shape):
        self.scale = self.add_weight(name="scale", shape=(4,)) if FIXED else self.add_weight("scale", (4,))

    def call(self, x):
        return x * self.scale


Scale()(X)
