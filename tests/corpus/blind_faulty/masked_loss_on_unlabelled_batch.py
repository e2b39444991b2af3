"""Regression on partly labelled data, where -1 marks a missing label."""

import numpy as np
import tensorflow as tf


def masked_mse(y_true, y_pred):
    mask = tf.cast(y_true >= 0, tf.float32)
    return tf.reduce_sum(mask * tf.square(y_true - y_pred)) / tf.reduce_sum(mask)


tf.keras.utils.set_random_seed(0)
x = np.random.rand(514, 5).astype("float32")
y = x.sum(axis=1, keepdims=True)
y[np.random.rand(514) < 0.6] = -1

model = tf.keras.Sequential([tf.keras.Input((5,)), tf.keras.layers.Dense(1)])
model.compile("adam", masked_mse)
model.fit(x, y, batch_size=32, epochs=15, verbose=2)
