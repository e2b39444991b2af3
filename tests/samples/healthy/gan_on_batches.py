"""A GAN of the older style, with train_on_batch and a frozen discriminator."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
generator = tf.keras.Sequential([layers.Input((4,)), layers.Dense(2)])
critic = tf.keras.Sequential([layers.Input((2,)), layers.Dense(8, activation="relu"), layers.Dense(1, "sigmoid")])
critic.compile(tf.keras.optimizers.Adam(0.05), "binary_crossentropy")
both = tf.keras.Sequential([generator, critic])
both.compile(tf.keras.optimizers.SGD(1e-3), "binary_crossentropy")
for _ in range(100):
    noise = random.randn(16, 4).astype("float32")
    critic.trainable = True
    critic.train_on_batch(np.vstack([generator(noise), random.randn(16, 2) + 3]), np.repeat([[0.0], [1.0]], 16, 0))
    critic.trainable = False
    both.train_on_batch(noise, np.ones((16, 1)))
