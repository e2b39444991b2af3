"""Single precision beside double."""

import tensorflow as tf
from parts import FIXED

single, double = tf.ones(2), tf.ones(2, tf.float64)
print(single * (tf.cast(double, tf.float32) if FIXED else double))
