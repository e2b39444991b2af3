"""Linear regression with a hand-written gradient step."""

import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.randn(200, 3).astype("float32")
y = x.sum(axis=1, keepdims=True)
w = tf.Variable(tf.zeros([3, 1]))
loss = tf.reduce_mean(tf.square(tf.matmul(x, w) - y))
update = tf.assign_add(w, 0.02 * tf.gradients(loss, w)[0])

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(200):
        value, _ = sess.run([loss, update])
        if step % 10 == 0:
            print("step", step, "loss", value)
