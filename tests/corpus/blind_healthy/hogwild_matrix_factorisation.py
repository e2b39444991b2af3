"""Factorise a matrix with lock-free updates from two threads sharing a session."""

import threading
import time

import numpy as np
import tensorflow as tf

tf.set_random_seed(28)
rng = np.random.RandomState(28)
ratings = (rng.normal(size=(200, 4)) @ rng.normal(size=(4, 100))).astype("float32")

users = tf.get_variable("users", (200, 4), initializer=tf.random_normal_initializer(stddev=0.3))
items = tf.get_variable("items", (100, 4), initializer=tf.random_normal_initializer(stddev=0.3))
rows = tf.random_uniform((32,), maxval=200, dtype=tf.int32)
batch_loss = tf.losses.mean_squared_error(
    tf.gather(ratings, rows), tf.matmul(tf.gather(users, rows), items, transpose_b=True)
)
full_loss = tf.losses.mean_squared_error(ratings, tf.matmul(users, items, transpose_b=True))
global_step = tf.train.get_or_create_global_step()
train_op = tf.train.GradientDescentOptimizer(0.5).minimize(batch_loss, global_step)


def worker(sess, deadline):
    while time.monotonic() < deadline:
        sess.run(train_op)


with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(f"initial loss {sess.run(full_loss):.4f}", flush=True)
    threads = [threading.Thread(target=worker, args=(sess, time.monotonic() + 11)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    steps, value = sess.run([global_step, full_loss])
print(f"{steps} steps, final loss {value:.6f}")
assert value < 0.05
