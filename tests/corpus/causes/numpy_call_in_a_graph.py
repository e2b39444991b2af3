"""A function of NumPy's inside a tf.function."""

import numpy as np
import tensorflow as tf
from parts import FIXED


@tf.function
def mean(x):
    return tf.reduce_mean(x) if FIXED else np.mean(x)


mean(tf.ones(3))
