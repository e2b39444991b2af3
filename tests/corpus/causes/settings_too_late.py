"""Threads, set after the first operation."""

import tensorflow as tf
from parts import FIXED

if FIXED:
    tf.config.threading.set_intra_op_parallelism_threads(3)
print(tf.ones(2) + 1)
tf.config.threading.set_intra_op_parallelism_threads(3)
