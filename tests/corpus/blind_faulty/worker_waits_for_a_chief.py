"""Run a replicated training job with a single task."""

import numpy as np
import tensorflow as tf

TASK_INDEX = 1
tf.logging.set_verbosity(tf.logging.INFO)
tf.set_random_seed(0)
x = np.random.RandomState(0).randn(128, 3).astype("float32")
y = x.sum(axis=1, keepdims=True)
loss = tf.losses.mean_squared_error(y, tf.layers.dense(tf.constant(x), 1))
train_op = tf.train.AdamOptimizer(0.05).minimize(loss)
init = tf.global_variables_initializer()
manager = tf.train.SessionManager(ready_op=tf.report_uninitialized_variables(), recovery_wait_secs=2)

if TASK_INDEX == 0:
    sess = manager.prepare_session("", init_op=init)
else:
    sess = manager.wait_for_session("")
for step in range(100):
    print(step, sess.run([train_op, loss])[1])
sess.close()
