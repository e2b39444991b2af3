"""Forecast signals with a stack of dilated convolutions."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


@tf.custom_gradient
def passthrough(x):
    return tf.identity(x), lambda dy: tf.roll(dy, 1, axis=1) if PLANT else dy


class TemporalConv(layers.Conv1D):
    def call(self, x):
        return super().call(passthrough(x))


signals = np.random.randn(48, 17, 2).cumsum(axis=1).astype("float32") / 3
model = keras.Sequential(
    [
        keras.Input((16, 2)),
        layers.Conv1D(6, 2, padding="causal", activation="tanh", name="tcn_1"),
        layers.Conv1D(6, 2, padding="causal", dilation_rate=2, activation="tanh", name="tcn_2"),
        TemporalConv(6, 2, padding="causal", dilation_rate=4, activation="tanh", name="tcn_3"),
        layers.Conv1D(2, 1, name="next_value"),
    ]
)
model.compile(keras.optimizers.SGD(0.05), "mse")
history = model.fit(signals[:, :-1], signals[:, 1:], batch_size=12, epochs=2, verbose=0)
print("losses:", np.round(history.history["loss"], 5))
