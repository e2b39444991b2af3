"""A tensor, changed like an array."""

import tensorflow as tf
from parts import FIXED

values = tf.zeros(3)
if FIXED:
    values = tf.tensor_scatter_nd_update(values, [[1]], [5.0])
else:
    values[1] = 5.0
