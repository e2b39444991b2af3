"""Weights loaded into a model that has none yet."""

from parts import FIXED, X
from tensorflow import keras


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(1)

    def call(self, x):
        return self.dense(x)


saved, fresh = Net(), Net()
saved(X)
saved.save_weights("net.weights.h5")
if FIXED:
    fresh(X)
fresh.load_weights("net.weights.h5")
