"""A placeholder, while operations run eagerly."""

import tensorflow as tf
from parts import FIXED

if FIXED:
    tf.compat.v1.disable_eager_execution()
tf.compat.v1.placeholder(tf.float32, [None])
