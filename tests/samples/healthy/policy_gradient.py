"""REINFORCE on a bandit. The loss is noisy, changes sign, and grows with the reward."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
logits = tf.Variable(tf.zeros(5))
for episode in range(500):
    actions = tf.random.categorical(logits[None], 8)[0]
    rewards = (actions.numpy() + 3 * random.standard_t(3, 8)) * (1 + episode / 50)
    with tf.GradientTape() as tape:
        loss = -tf.reduce_mean(tf.gather(tf.nn.log_softmax(logits), actions) * rewards.astype("float32"))
    logits.assign_sub(0.002 * tf.convert_to_tensor(tape.gradient(loss, logits)))
