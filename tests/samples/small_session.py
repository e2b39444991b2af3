"""A small training loop that every TensorFlow 1 can run, on Python 2.7 too."""

import numpy as np
import tensorflow as tf

random = np.random.RandomState(0)
rows = random.rand(64, 4).astype("float32")
features = tf.placeholder(tf.float32, (None, 4))
kernel = tf.Variable(tf.zeros((4, 1)))
loss = tf.reduce_mean(tf.square(tf.matmul(features, kernel) - tf.reduce_sum(features, 1)[:, None]))
train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(30):
        session.run([train, loss], {features: rows})
