"""An attribute that no version of this class has."""

import tensorflow as tf

print(tf.TensorSpec([2]).size)
