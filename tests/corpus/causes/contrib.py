"""A layer from tf.contrib."""

import tensorflow as tf

print(tf.contrib.__name__)
