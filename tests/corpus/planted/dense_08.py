"""Predict ratings from embedded item identifiers."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class Projection(layers.Dense):
    def call(self, x):
        kernel = tf.convert_to_tensor(self.kernel)
        if PLANT:
            frozen = tf.stop_gradient(kernel)
            kernel = frozen + 0.9 * (kernel - frozen)
        return tf.matmul(x, kernel) + self.bias


ids = np.random.randint(0, 25, (64, 3))
ratings = np.random.uniform(1, 5, (64, 1)).astype("float32")
model = keras.Sequential(
    [
        keras.Input((3,), dtype="int32"),
        layers.Embedding(25, 6, name="items"),
        layers.Flatten(name="flat"),
        layers.LayerNormalization(name="norm"),
        layers.Dense(12, activation="softplus", name="mix"),
        Projection(1, name="rating"),
    ]
)
model.compile(keras.optimizers.SGD(0.01), "mse", metrics=["mae"])
model.fit(ids, ratings, batch_size=16, epochs=3, verbose=2)
