"""A Gaussian's negative log-likelihood, which falls through zero and stays far below it."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
features = random.randn(32 * 100, 3).astype("float32")
model = tf.keras.Sequential([layers.Input((3,)), layers.Dense(2)])


def likelihood(wanted, given):
    return given[:, 1] + 0.5 * tf.square((wanted[:, 0] - given[:, 0]) * tf.exp(-given[:, 1]))


model.compile(tf.keras.optimizers.Adam(0.02), likelihood)
model.fit(features, features[:, :1] + 0.01 * random.randn(len(features), 1), epochs=6, verbose=0)
