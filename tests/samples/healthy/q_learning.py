"""Q-learning with a target network. The loss jumps at each copy, and the run ends soon after one."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
online, target = tf.Variable(tf.zeros(6)), np.zeros(6, "float32")
for step in range(630):
    if step % 100 == 0:
        target = online.numpy()
    states = random.randint(6, size=16)
    wanted = (1 + 0.3 * random.randn(16) + 0.9 * target[(states + 1) % 6]).astype("float32")
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(tf.gather(online, states) - wanted))
    online.assign_sub(0.1 * tf.convert_to_tensor(tape.gradient(loss, online)))
