"""A tensor that leaves a tf.function through a list."""

import tensorflow as tf
from parts import FIXED

kept = []


@tf.function
def doubled(x):
    kept.append(x * 2)
    return kept[-1]


returned = doubled(tf.ones(2))
print((returned if FIXED else kept[0]) + 1)
