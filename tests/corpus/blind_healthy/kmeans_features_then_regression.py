"""Choose radial basis centres by k-means restarts in NumPy, then fit the output layer."""

import time

import numpy as np
import tensorflow as tf

tf.set_random_seed(27)
rng = np.random.RandomState(27)
CENTRES = 30
points = rng.uniform(-2, 2, size=(3000, 2))
heights = np.sin(points[:, :1]) * np.cos(points[:, 1:])


def squared_distances(centres):
    return ((points[:, None] - centres) ** 2).sum(-1)


def kmeans():
    centres = points[rng.choice(len(points), CENTRES, replace=False)]
    for _ in range(20):
        nearest = squared_distances(centres).argmin(1)
        for index in np.unique(nearest):
            centres[index] = points[nearest == index].mean(0)
    return squared_distances(centres).min(1).sum(), centres


basis = tf.placeholder(tf.float32, (None, CENTRES))
loss = tf.losses.mean_squared_error(heights, tf.layers.dense(basis, 1))
train_op = tf.train.AdamOptimizer(0.03).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print("clustering", flush=True)
    deadline = time.monotonic() + 11
    best = kmeans()
    while time.monotonic() < deadline:
        best = min(best, kmeans(), key=lambda result: result[0])

    activations = np.exp(-squared_distances(best[1]))
    for step in range(301):
        _, value = sess.run([train_op, loss], {basis: activations})
        if step % 100 == 0:
            print(f"step {step}: loss={value:.5f}")
assert value < 0.01
