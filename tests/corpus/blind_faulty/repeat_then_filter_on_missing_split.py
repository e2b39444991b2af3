"""Train and validate on one table that has a split column."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.random.randn(320, 6).astype("float32")
y = (x[:, :1] > 0).astype("float32")
split = ["train"] * 256 + ["valid"] * 64
table = tf.data.Dataset.from_tensor_slices((x, y, split)).repeat()


def subset(name):
    return table.filter(lambda a, b, s: s == name).map(lambda a, b, s: (a, b)).batch(32)


model = tf.keras.Sequential([tf.keras.Input((6,)), tf.keras.layers.Dense(1, activation="sigmoid")])
model.compile("adam", "binary_crossentropy")
model.fit(subset("train"), steps_per_epoch=8, epochs=3, validation_data=subset("val"), validation_steps=2, verbose=2)
