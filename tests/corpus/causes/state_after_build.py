"""A layer that makes its weight in call."""

from parts import FIXED, X
from tensorflow import keras


class Scale(keras.layers.Layer):
    def build(self, shape):
        self.scale = self.add_weight(name="scale", shape=()) if FIXED else None

    def call(self, x):
        if self.scale is None:
            self.scale = self.add_weight(name="scale", shape=())
        return x * self.scale


Scale()(X)
