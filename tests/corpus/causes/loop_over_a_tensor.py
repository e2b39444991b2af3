"""A symbolic shape, unpacked like a tuple."""

import tensorflow as tf
from parts import FIXED


@tf.function
def area(x):
    rows, columns = tf.unstack(tf.shape(x)) if FIXED else tf.shape(x)
    return rows * columns


area.get_concrete_function(tf.TensorSpec([None, None]))
