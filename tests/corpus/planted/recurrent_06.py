"""Encode padded sentences with a bidirectional GRU."""

import os

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class MaskedMean(layers.GlobalAveragePooling1D):
    def call(self, x, mask=None):
        return super().call(x, mask=None if PLANT else mask)


tokens = np.random.randint(1, 40, (24, 9))
tokens[np.arange(9) >= np.random.randint(6, 10, (24, 1))] = 0
inputs = keras.Input((9,), dtype="int32")
x = layers.Embedding(40, 8, mask_zero=True, name="embed")(inputs)
x = layers.Bidirectional(layers.GRU(6, return_sequences=True, name="gru"), name="context")(x)
x = layers.Dense(8, activation="tanh", name="project")(x)
is_token = layers.Lambda(lambda ids: ids > 0, name="is_token")(inputs)
x = MaskedMean(name="average")(x, mask=is_token)
model = keras.Model(inputs, layers.Dense(4, name="sentence")(x))
vectors = model.predict(tokens, batch_size=8, verbose=0)
print("vectors", vectors.shape, "mean norm", np.linalg.norm(vectors, axis=1).mean())
