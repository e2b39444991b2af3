"""A Python condition on a tensor, where AutoGraph does not convert it."""

import tensorflow as tf
from parts import FIXED


@tf.function(autograph=False)
def size(x):
    if FIXED:
        return tf.cond(x > 0, lambda: x, lambda: -x)
    return x if x > 0 else -x


size(tf.constant(1.0))
