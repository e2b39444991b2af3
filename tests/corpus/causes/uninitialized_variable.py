"""A session that reads a variable before its initializer has run."""

import tensorflow as tf
from parts import FIXED

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    weight = tf.Variable(1.0)
    if FIXED:
        session.run(tf.compat.v1.global_variables_initializer())
    session.run(weight)
