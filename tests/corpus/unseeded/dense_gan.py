"""Fit a tiny GAN to points on a circle."""

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

generator = keras.Sequential([keras.Input((4,)), layers.Dense(16, activation="elu"), layers.Dense(2)])
critic = keras.Sequential([keras.Input((2,)), layers.Dense(16), layers.LeakyReLU(0.2), layers.Dense(1)])
g_optimizer = keras.optimizers.Adam(1e-3, beta_1=0.5)
d_optimizer = keras.optimizers.Adam(1e-3, beta_1=0.5)
bce = keras.losses.BinaryCrossentropy(from_logits=True)


@tf.function
def train_step(real):
    with tf.GradientTape() as g_tape, tf.GradientTape() as d_tape:
        on_fake = critic(generator(tf.random.normal((16, 4))))
        on_real = critic(real)
        g_loss = bce(tf.ones_like(on_fake), on_fake)
        d_loss = bce(tf.ones_like(on_real), on_real) + bce(tf.zeros_like(on_fake), on_fake)
    g_grads = g_tape.gradient(g_loss, generator.trainable_variables)
    d_grads = d_tape.gradient(d_loss, critic.trainable_variables)
    g_optimizer.apply_gradients(zip(g_grads, generator.trainable_variables))
    d_optimizer.apply_gradients(zip(d_grads, critic.trainable_variables))
    return g_loss, d_loss


for step in range(8):
    angles = np.random.uniform(0, 2 * np.pi, 16).astype("float32")
    g_loss, d_loss = train_step(np.stack([np.cos(angles), np.sin(angles)], axis=1))
    print(step, "generator", g_loss.numpy(), "critic", d_loss.numpy())
