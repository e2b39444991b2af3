"""A session that is given no value for a placeholder."""

import tensorflow as tf
from parts import FIXED

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    x = tf.compat.v1.placeholder(tf.float32, [], name="x")
    session.run(x * 2, feed_dict={x: 1} if FIXED else None)
