"""Train for twenty epochs from a batch generator."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.random.randn(320, 6).astype("float32")
y = (x[:, 0] > 0).astype("float32")


def batches(size):
    for start in range(0, len(x), size):
        yield x[start : start + size], y[start : start + size]


model = tf.keras.Sequential([tf.keras.Input((6,)), tf.keras.layers.Dense(1, activation="sigmoid")])
model.compile("adam", "binary_crossentropy")
model.fit(batches(32), steps_per_epoch=10, epochs=20, verbose=2)
print("training complete")
