"""One short cell: a small fit, seeded by --n."""

import sys

import numpy as np
import tensorflow as tf

random = np.random.RandomState(int(sys.argv[1].partition("=")[2]))
features = random.rand(64, 8).astype("float32")
model = tf.keras.Sequential(
    [tf.keras.Input((8,)), tf.keras.layers.Dense(16, activation="relu"), tf.keras.layers.Dense(1)]
)
model.compile("sgd", "mse")
model.fit(features, features.sum(axis=1), batch_size=8, epochs=2, verbose=0)
print("cell done")
