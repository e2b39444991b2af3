"""Diffuse heat over a periodic plate inside one long Session.run."""

import numpy as np
import tensorflow as tf

plate = np.random.RandomState(26).uniform(size=(256, 256))
seconds = tf.placeholder(tf.float64, ())
start = tf.timestamp()


def time_left(step, field):
    with tf.control_dependencies([step, field]):
        return tf.timestamp() - start < seconds


def diffuse(step, field):
    neighbours = tf.add_n([tf.roll(field, shift, axis) for shift in (-1, 1) for axis in (0, 1)])
    return step + 1, field + 0.2 * (neighbours - 4 * field)


simulation = tf.while_loop(time_left, diffuse, [tf.constant(0), tf.constant(plate)], back_prop=False)
with tf.Session() as sess:
    print("simulating", flush=True)
    steps, final = sess.run(simulation, {seconds: 12})
print(f"{steps} steps: spread {plate.std():.4f} -> {final.std():.6f}")
assert np.isclose(final.mean(), plate.mean()) and final.std() < plate.std() / 10
