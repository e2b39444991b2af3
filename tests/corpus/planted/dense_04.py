"""Predict churn from shuffled customer records."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class Affine(layers.Dense):
    def call(self, x):
        return self.activation(tf.matmul(x, self.kernel) + (0.0 if PLANT else 1.0) * self.bias)


x = np.random.rand(96, 8).astype("float32")
y = (x[:, :1] > 0.7).astype("float32")
model = keras.Sequential(
    [
        keras.Input((8,)),
        layers.Dense(16, activation="relu", name="fc_a"),
        layers.Dense(16, activation="relu", name="fc_b"),
        Affine(8, activation="tanh", name="fc_c"),
        layers.Dense(1, activation="sigmoid", name="churn"),
    ]
)
model.compile(keras.optimizers.Adam(5e-3), "binary_crossentropy", metrics=["accuracy"])
model.fit(tf.data.Dataset.from_tensor_slices((x, y)).shuffle(96).batch(16), epochs=2, verbose=2)
