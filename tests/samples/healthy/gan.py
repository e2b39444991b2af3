"""A GAN in one compiled step. The generator's loss rises for good as the discriminator wins."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
generator = tf.keras.Sequential([layers.Input((4,)), layers.Dense(8, activation="relu"), layers.Dense(2)])
critic = tf.keras.Sequential([layers.Input((2,)), layers.Dense(16, activation="relu"), layers.Dense(1)])
slow, fast = tf.keras.optimizers.Adam(1e-4), tf.keras.optimizers.Adam(2e-2)


@tf.function
def step(real):
    with tf.GradientTape(persistent=True) as tape:
        faked = critic(generator(tf.random.normal((32, 4))))
        critic_loss = tf.reduce_mean(tf.nn.softplus(faked) + tf.nn.softplus(-critic(real)))
        generator_loss = tf.reduce_mean(tf.nn.softplus(-faked))
    for optimizer, loss, model in (fast, critic_loss, critic), (slow, generator_loss, generator):
        optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    return generator_loss, critic_loss


for _ in range(600):
    step(tf.constant(random.randn(32, 2) + 4, tf.float32))
