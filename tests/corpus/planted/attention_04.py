"""Encode time series with sinusoidal positions and attention."""

import os

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class Positions(layers.Layer):
    def call(self, x):
        steps = np.arange(x.shape[1])[:, None] + (1 if PLANT else 0)
        angles = steps / 10000 ** np.linspace(0, 1, x.shape[2] // 2, endpoint=False)
        return x + np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype("float32")


inputs = keras.Input((10, 3))
x = Positions(name="positions")(layers.Dense(8, name="project")(inputs))
x = layers.Add(name="residual")([x, layers.MultiHeadAttention(2, 4, name="attend")(x, x)])
x = layers.GlobalMaxPooling1D(name="pool")(x)
model = keras.Model(inputs, layers.Dense(1, name="forecast")(x))
model.compile("sgd", "mae")

series = np.random.randn(32, 11, 3).astype("float32")
print("mae:", model.evaluate(series[:, :-1], series[:, -1, :1], batch_size=8, verbose=0))
print("forecast:", model.predict(series[:3, 1:], verbose=0).ravel())
