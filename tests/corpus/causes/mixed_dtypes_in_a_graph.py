"""Floats beside integers, in a tf.function."""

import tensorflow as tf
from parts import FIXED


@tf.function
def scaled(values, counts):
    return values * (tf.cast(counts, tf.float32) if FIXED else counts)


scaled(tf.ones(2), tf.range(2))
