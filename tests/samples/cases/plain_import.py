"""Import TensorFlow and add two numbers."""

import tensorflow as tf

print(int(tf.add(1, 2)))
