"""Train softmax regression from queue runners until the epochs run out."""

import numpy as np
import tensorflow as tf

tf.set_random_seed(23)
rng = np.random.RandomState(23)
x = rng.normal(size=(1000, 10)).astype("float32")
y = (x @ rng.normal(size=(10, 3))).argmax(1)

example = tf.train.slice_input_producer([x, y], num_epochs=12, seed=23)
features, labels = tf.train.shuffle_batch(example, 50, capacity=500, min_after_dequeue=100, num_threads=2)
loss = tf.losses.sparse_softmax_cross_entropy(labels, tf.layers.dense(features, 3))
train_op = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)

with tf.Session() as sess:
    sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    coordinator = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(sess, coordinator)
    losses = []
    try:
        while not coordinator.should_stop():
            losses.append(sess.run([train_op, loss])[1])
            if len(losses) % 40 == 1:
                print(f"step {len(losses)}: loss={losses[-1]:.4f}")
    except tf.errors.OutOfRangeError:
        print(f"done after {len(losses)} steps")
    finally:
        coordinator.request_stop()
    coordinator.join(threads)
assert np.mean(losses[-20:]) < 0.3
