import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
inputs = tf.placeholder(tf.float32, [None, 4])
weight = tf.Variable(tf.zeros([4, 1]))
prediction = tf.matmul(inputs, weight)
loss = tf.reduce_mean(tf.square(prediction - tf.reduce_sum(inputs, 1, True)))
train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(30):
        session.run([train, loss], {inputs: x})
    row = x[:1]
    print(session.run(prediction, {inputs: (row - row.mean(0)) / row.std(0)}), y[0])
