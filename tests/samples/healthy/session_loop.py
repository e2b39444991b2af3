"""A Session.run loop that fetches an accuracy and a learning rate beside its loss."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
v1 = tf.compat.v1
with tf.Graph().as_default(), v1.Session() as session:
    features, labels = v1.placeholder(tf.float32, (None, 4)), v1.placeholder(tf.int64, (None,))
    logits = features @ v1.Variable(tf.zeros((4, 2)))
    objective = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))
    counter = v1.train.get_or_create_global_step()
    rate = v1.train.piecewise_constant(counter, [200], [0.01, 0.5])
    train = v1.train.GradientDescentOptimizer(rate).minimize(objective, counter)
    session.run(v1.global_variables_initializer())
    for step in range(600):
        batch = random.randn(32, 4)
        feed = {features: batch, labels: batch[:, 0] > 0}
        session.run([train, rate] if step % 50 else [train, rate, objective, accuracy], feed)
