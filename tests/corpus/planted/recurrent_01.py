"""Classify token sequences with an LSTM."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


def gate(x):
    return tf.clip_by_value(0.2 * x + 0.5, 0.0, 1.0) if PLANT else tf.sigmoid(x)


tokens = np.random.randint(0, 30, (48, 8))
labels = (tokens[:, -1:] > 15).astype("float32")
model = keras.Sequential(
    [
        keras.Input((8,), dtype="int32"),
        layers.Embedding(30, 8, name="embed"),
        layers.LayerNormalization(name="norm"),
        layers.LSTM(8, recurrent_activation=gate, name="lstm"),
        layers.Dropout(0.2, name="drop"),
        layers.Dense(1, activation="sigmoid", name="label"),
    ]
)
model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
model.fit(tokens, labels, batch_size=12, epochs=2, verbose=2)
