# Pick the first slot whose overload is lowest.
import numpy as np
import tensorflow as tf


def pick(load):
    return tf.argmin(tf.nn.relu(load - 1.0), axis=1)


load = tf.constant([[3.0, 0.9, 0.1, 2.0], [0.5, 4.0, 0.2, 0.0]])
print("eager", pick(load).numpy(), "graph", tf.function(pick)(load).numpy())
np.testing.assert_array_equal(tf.function(pick)(load), pick(load))
