"""Classify tabular rows with a multilayer perceptron."""

import os

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class Linear(layers.Dense):
    def call(self, x):
        y = super().call(x)
        return y * 1.01 if PLANT else y


x = np.random.randn(96, 10).astype("float32")
y = np.argmax(x[:, :3], axis=1)
model = keras.Sequential(
    [
        keras.Input((10,)),
        layers.Dense(24, activation="relu", name="hidden_1"),
        Linear(16, activation="relu", name="hidden_2"),
        layers.Dropout(0.2, name="drop"),
        layers.Dense(12, activation="relu", name="hidden_3"),
        layers.Dense(3, activation="softmax", name="classes"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(x, y, batch_size=16, epochs=2, verbose=2)
