"""A gated linear unit inside a compiled function, checked against NumPy."""

import numpy as np
import tensorflow as tf


@tf.function
def gate(features):
    gates, values = tf.split(features, 2, axis=-1)
    return tf.sigmoid(gates) * values


features = np.random.RandomState(0).randn(4, 6, 16).astype("float32")
expected = features[..., 8:] / (1 + np.exp(-features[..., :8]))
with tf.device("/CPU:0"):
    error = np.abs(gate(tf.constant(features)).numpy() - expected).max()
assert error < 1e-4, "gated output is off by %.3f" % error
