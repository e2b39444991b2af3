"""Regress sequences with two gated recurrent layers."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class GatedCell(layers.Layer):
    def __init__(self, units):
        super().__init__(name="cell")
        self.state_size = units

    def build(self, shape):
        self.kernel = self.add_weight(name="kernel", shape=(shape[-1], 3 * self.state_size))
        self.recurrent = self.add_weight(name="recurrent", shape=(self.state_size, 3 * self.state_size))
        self.built = True

    def call(self, x, states):
        h = states[0]
        xz, xr, xh = tf.split(tf.matmul(x, self.kernel), 3, axis=1)
        uz, ur, uh = tf.split(self.recurrent, 3, axis=1)
        z, r = tf.sigmoid(xz + h @ uz), tf.sigmoid(xr + h @ ur)
        h = z * h + (1 - z) * tf.tanh(xh + (r * (h @ uh) if PLANT else (r * h) @ uh))
        return h, [h]


x = np.random.randn(48, 7, 3).astype("float32")
y = x[:, :, :1].mean(axis=1)
inputs = keras.Input((7, 3))
h = layers.Dense(8, name="project")(inputs)
h = layers.GRU(8, return_sequences=True, name="gru_1")(h)
h = layers.RNN(GatedCell(6), name="gru_2")(h)
model = keras.Model(inputs, layers.Dense(1, name="value")(h))
model.compile("rmsprop", "mse")
model.fit(tf.data.Dataset.from_tensor_slices((x, y)).shuffle(48).batch(12), epochs=2, verbose=2)
