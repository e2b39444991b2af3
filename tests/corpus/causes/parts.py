"""What the scripts of this folder share. With FIXED set, each one follows the next step of its cause."""

import os

import numpy as np
from tensorflow import keras

FIXED = bool(os.getenv("FIXED"))
X = np.linspace(0, 1, 32, dtype="float32").reshape(8, 4)
Y = X.sum(axis=1, keepdims=True)


def model_of(*layers):
    return keras.Sequential([keras.Input((4,)), *layers])


def compiled(loss="mse", outputs=1):
    model = model_of(keras.layers.Dense(outputs))
    model.compile("sgd", loss)
    return model
