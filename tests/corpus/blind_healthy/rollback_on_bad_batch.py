"""Roll back to the last checkpoint whenever a batch makes the loss non-finite."""

import os
import tempfile

import numpy as np
import tensorflow as tf

tf.set_random_seed(24)
rng = np.random.RandomState(24)
true_weights = rng.normal(size=(6, 1))
batches = rng.normal(size=(300, 32, 6))
targets = batches @ true_weights + rng.normal(0, 0.05, (300, 32, 1))
batches[137, 3, 2] = np.nan  # A sensor dropout.

x = tf.placeholder(tf.float32, (None, 6))
y = tf.placeholder(tf.float32, (None, 1))
loss = tf.losses.mean_squared_error(y, tf.layers.dense(x, 1))
train_op = tf.train.GradientDescentOptimizer(0.02).minimize(loss)
saver = tf.train.Saver()

with tempfile.TemporaryDirectory() as folder, tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    latest = saver.save(sess, os.path.join(folder, "model"))
    for step, (features, labels) in enumerate(zip(batches, targets)):
        _, value = sess.run([train_op, loss], {x: features, y: labels})
        if not np.isfinite(value):
            print(f"step {step}: loss={value}, rolling back and skipping the batch")
            saver.restore(sess, latest)
        elif step % 50 == 0:
            latest = saver.save(sess, os.path.join(folder, "model"), global_step=step)
            print(f"step {step}: loss={value:.4f}")
print(f"final loss {value:.4f}")
assert value < 0.02
