"""Regress a noisy target with a batch-normalised network."""

import os

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"

rng = np.random.default_rng()
x = rng.normal(size=(64, 6)).astype("float32")
y = (x[:, :1] * x[:, 1:2] + rng.normal(0, 0.1, (64, 1))).astype("float32")

inputs = keras.Input((6,))
h = layers.Dense(16, activation="elu", name="fc_1")(inputs)
h = layers.BatchNormalization(name="norm_1")(h)
h = layers.Dense(16, activation="tanh", name="fc_2")(h)
h = layers.BatchNormalization(epsilon=1e-2 if PLANT else 1e-3, name="norm_2")(h)
model = keras.Model(inputs, layers.Dense(1, name="value")(h))
model.compile(keras.optimizers.SGD(0.01, momentum=0.9), "mse")
print(model.fit(x, y, batch_size=16, epochs=2, verbose=0).history["loss"])
print("final:", model.evaluate(x, y, verbose=0))
