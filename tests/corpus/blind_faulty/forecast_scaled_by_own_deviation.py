"""Fit on a year of sales and write a forecast for one month."""

import numpy as np
import tensorflow as tf


def standardise(table):
    return (table - table.mean(axis=0)) / table.std(axis=0)


tf.keras.utils.set_random_seed(0)
past = np.column_stack([np.random.randint(1, 13, 400), np.random.rand(400, 3)])
sales = 0.1 * past[:, 0] + past[:, 1]
future = np.column_stack([np.ones(30), np.random.rand(30, 3)])

model = tf.keras.Sequential(
    [tf.keras.Input((4,)), tf.keras.layers.Dense(8, activation="tanh"), tf.keras.layers.Dense(1)]
)
model.compile("adam", "mse")
model.fit(standardise(past), sales, epochs=5, verbose=2)
np.savetxt("submission.csv", model.predict(standardise(future), verbose=0))
print("wrote submission.csv")
