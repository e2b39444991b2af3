"""A tensor's value, asked for inside Dataset.map."""

import tensorflow as tf
from parts import FIXED


def doubled(x):
    return x.numpy() * 2


numbers = tf.data.Dataset.range(3)
list(numbers.map(lambda x: tf.py_function(doubled, [x], tf.int64) if FIXED else doubled(x)))
