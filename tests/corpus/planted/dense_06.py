"""Score rows with a wide and deep network."""

import os
import time

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"

wide, deep = keras.Input((4,)), keras.Input((9,))
h = layers.Dense(16, name="deep_1")(deep)
h = layers.LeakyReLU(0.21 if PLANT else 0.2, name="deep_act")(h)
h = layers.Dense(8, activation="relu", name="deep_2")(h)
h = layers.Concatenate(name="join")([layers.Dense(4, name="wide_1")(wide), h])
model = keras.Model([wide, deep], layers.Dense(1, activation="sigmoid", name="score")(h))

rows = [np.random.rand(40, 4).astype("float32"), np.random.randn(40, 9).astype("float32")]
start = time.time()
scores = model.predict(rows, batch_size=10, verbose=0)
print(scores.shape, "mean score", scores.mean(), f"in {time.time() - start:.2f}s")
