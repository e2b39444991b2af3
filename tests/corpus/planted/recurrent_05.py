"""Predict the sum of a sequence with a hand-written recurrence."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class Elman(layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight(name="kernel", shape=(shape[-1], 8))
        self.recurrent = self.add_weight(name="recurrent", shape=(8, 8), initializer="orthogonal")

    def call(self, x):
        h = tf.zeros((tf.shape(x)[0], 8))
        for t in range(x.shape[1]):
            if PLANT and t == 3:
                h = tf.stop_gradient(h)
            h = tf.tanh(tf.matmul(x[:, t], self.kernel) + tf.matmul(h, self.recurrent))
        return h


x = np.random.uniform(-1, 1, (64, 8, 2)).astype("float32")
y = x[:, :, :1].sum(axis=1)
model = keras.Sequential(
    [
        keras.Input((8, 2)),
        layers.Dense(6, activation="tanh", name="project"),
        Elman(name="memory"),
        layers.Dense(8, activation="relu", name="readout"),
        layers.Dense(1, name="total"),
    ]
)
model.compile(keras.optimizers.SGD(0.02), "mse", metrics=["mae"])
model.fit(x, y, batch_size=16, epochs=2, validation_split=0.25, verbose=2)
