"""Train for ten epochs with an initialisable iterator."""

import numpy as np
import tensorflow as tf

tf.set_random_seed(0)
x = np.random.RandomState(0).randn(200, 4).astype("float32")
data = tf.data.Dataset.from_tensor_slices((x, x.sum(axis=1, keepdims=True)))
iterator = data.batch(256, drop_remainder=True).make_initializable_iterator()
rows, targets = iterator.get_next()
loss = tf.losses.mean_squared_error(targets, tf.layers.dense(rows, 1))
train_op = tf.train.AdamOptimizer(0.01).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(10):
        sess.run(iterator.initializer)
        total = 0.0
        try:
            while True:
                total += sess.run([loss, train_op])[0]
        except tf.errors.OutOfRangeError:
            print("epoch", epoch, "total loss", total)
