"""Linear regression fed by the TF1 queue pipeline."""

import numpy as np
import tensorflow as tf

tf.set_random_seed(0)
x = np.random.RandomState(0).randn(256, 4).astype("float32")
y = x.sum(axis=1, keepdims=True)
row, target = tf.train.slice_input_producer([x, y], seed=0)
rows, targets = tf.train.batch([row, target], batch_size=32)
loss = tf.losses.mean_squared_error(targets, tf.layers.dense(rows, 1))
train_op = tf.train.GradientDescentOptimizer(0.05).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    coord = tf.train.Coordinator()
    print("Training", flush=True)
    for step in range(100):
        print(step, sess.run([train_op, loss])[1])
    coord.request_stop()
