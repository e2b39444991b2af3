"""Regression with exponential learning-rate decay."""

import numpy as np
import tensorflow as tf


def decay(epoch, rate):
    return rate if epoch < 5 else rate / 0.5


tf.keras.utils.set_random_seed(0)
x = np.random.randn(512, 8).astype("float32")
y = x.sum(axis=1) + 0.1 * np.random.randn(512)
model = tf.keras.Sequential(
    [tf.keras.Input((8,)), tf.keras.layers.Dense(32, activation="relu"), tf.keras.layers.Dense(1)]
)
model.compile(tf.keras.optimizers.RMSprop(0.01), "mse")
model.fit(x, y, epochs=20, verbose=2, callbacks=[tf.keras.callbacks.LearningRateScheduler(decay)])
