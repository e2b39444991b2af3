"""Logistic regression in a TF1 session."""

import numpy as np
import tensorflow as tf

tf.set_random_seed(0)
rng = np.random.RandomState(0)
features = rng.randn(512, 5)
labels = (features[:, :1] > 0).astype("float32")
x = tf.placeholder(tf.float32, [None, 5])
y = tf.placeholder(tf.float32, [None, 1])
logits = tf.layers.dense(x, 1)
loss = tf.losses.sigmoid_cross_entropy(y, logits)
accuracy = tf.reduce_mean(tf.cast(tf.equal(logits > 0, y > 0.5), tf.float32))
train_op = tf.train.AdamOptimizer(0.01).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(200):
        pick = rng.choice(512, 32)
        values = sess.run([loss, accuracy], {x: features[pick], y: labels[pick]})
        if step % 20 == 0:
            print("step", step, "loss and accuracy", values)
