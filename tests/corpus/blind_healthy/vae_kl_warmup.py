"""Train a variational autoencoder whose KL weight warms up from zero to one."""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(17)
x = (np.random.normal(size=(2048, 4)) @ np.random.normal(size=(4, 16))).astype("float32")


class VAE(keras.Model):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = keras.layers.Dense(8), keras.layers.Dense(16)
        self.beta = self.add_weight(shape=(), initializer="zeros", trainable=False)

    def call(self, features):
        mean, log_variance = tf.split(self.encoder(features), 2, axis=1)
        divergence = 0.5 * tf.reduce_sum(mean**2 + tf.exp(log_variance) - 1 - log_variance, axis=1)
        self.add_loss(self.beta * tf.reduce_mean(divergence))
        return self.decoder(mean + tf.exp(log_variance / 2) * tf.random.normal(tf.shape(mean)))


def squared_error(targets, outputs):
    return tf.reduce_sum((targets - outputs) ** 2, axis=1)


vae = VAE()
vae.compile(keras.optimizers.Adam(0.02), squared_error, metrics=["mse"])
warmup = keras.callbacks.LambdaCallback(
    on_epoch_begin=lambda epoch, logs: vae.beta.assign(np.clip((epoch - 6) / 10, 0.0, 1.0))
)
history = vae.fit(x, x, epochs=20, callbacks=[warmup], verbose=2)
assert history.history["mse"][-1] < 0.1 * x.var()
