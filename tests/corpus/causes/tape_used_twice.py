"""Two gradients from one tape."""

import tensorflow as tf
from parts import FIXED

weight = tf.Variable(1.0)
with tf.GradientTape(persistent=FIXED) as tape:
    square, cube = weight**2, weight**3
tape.gradient(square, weight)
tape.gradient(cube, weight)
