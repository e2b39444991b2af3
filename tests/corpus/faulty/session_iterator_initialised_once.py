import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
iterator = tf.data.Dataset.from_tensor_slices((x, y)).batch(32).make_initializable_iterator()
rows, targets = iterator.get_next()
loss = tf.losses.mean_squared_error(targets, tf.layers.dense(rows, 1))
train = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
with tf.Session() as session:
    session.run([tf.global_variables_initializer(), iterator.initializer])
    for epoch in range(4):
        try:
            while True:
                session.run(train)
        except tf.errors.OutOfRangeError:
            print("epoch", epoch, "done")
