"""A session of TensorFlow 1."""

import tensorflow as tf
from parts import FIXED

api = tf.compat.v1 if FIXED else tf
api.Session().close()
