import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
inputs = tf.placeholder(tf.float32, [None, 4])
weight = tf.Variable(tf.zeros([4, 1]))
prediction = tf.matmul(inputs, weight)
loss = tf.reduce_mean(tf.square(prediction - tf.reduce_sum(inputs, 1, True)))
rate = tf.placeholder(tf.float32, [])
train = tf.train.GradientDescentOptimizer(rate).minimize(loss)
scores = {}
with tf.Session() as session:
    for value in (0.01, 0.1, 50.0):
        session.run(tf.global_variables_initializer())
        for _ in range(60):
            session.run([train, loss], {inputs: x, rate: value})
        scores[value] = np.nan_to_num(1 / session.run(loss, {inputs: x}))
print(max(scores, key=scores.get), y.shape)
