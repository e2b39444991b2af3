"""A small fit, and one unseeded number from each source of them. Two processes must share none."""

import atexit
import random

import numpy as np
import tensorflow as tf
import tfmatrix_probe as probe

atexit.register(probe.measure, "at_exit", 1)
model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(4,))])
probe.measure("keras", model.get_weights()[0].sum())
probe.measure("python", random.random())
probe.measure("numpy", np.random.rand())
model.compile("sgd", "mse")
model.fit(np.ones((8, 4)), np.ones((8, 1)), batch_size=4, verbose=0)
v1 = getattr(tf.compat, "v1", tf)
with tf.Graph().as_default(), v1.Session() as session:
    probe.measure("tensorflow", session.run(v1.random_uniform([])))
