"""Softmax regression on raw pixel values."""

import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
images = rng.randint(0, 256, (500, 64)).astype("float32")
labels = np.eye(10)[images[:, :10].argmax(axis=1)]
x = tf.placeholder(tf.float32, [None, 64])
y = tf.placeholder(tf.float32, [None, 10])
w = tf.Variable(tf.zeros([64, 10]))
probabilities = tf.nn.softmax(tf.matmul(x, w))
loss = -tf.reduce_sum(y * tf.log(probabilities))
train_op = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(probabilities, 1), tf.argmax(y, 1)), tf.float32))

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(200):
        pick = rng.choice(500, 50)
        sess.run(train_op, {x: images[pick], y: labels[pick]})
    print("accuracy", sess.run(accuracy, {x: images, y: labels}))
