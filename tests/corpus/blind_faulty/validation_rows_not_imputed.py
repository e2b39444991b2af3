"""Tabular regression with mean imputation."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.random.randn(600, 6).astype("float32")
y = x.sum(axis=1)
x[np.random.rand(600) < 0.1, 2] = np.nan
x_train, x_val, y_train, y_val = x[:500], x[500:], y[:500], y[500:]
x_train = np.where(np.isnan(x_train), np.nanmean(x_train, axis=0), x_train)

model = tf.keras.Sequential(
    [tf.keras.Input((6,)), tf.keras.layers.Dense(16, activation="tanh"), tf.keras.layers.Dense(1)]
)
model.compile("adam", "mse")
model.fit(x_train, y_train, validation_data=(x_val, y_val), epochs=5, verbose=2)
