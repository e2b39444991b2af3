"""A variable that each call of a tf.function makes anew."""

import tensorflow as tf
from parts import FIXED, X

outside = tf.Variable(1.0)


@tf.function
def scaled(x):
    scale = outside if FIXED else tf.Variable(1.0)
    return x * scale


scaled(X)
