"""Train a variational autoencoder with a hand-written loop."""

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers


class VAE(keras.Model):
    def __init__(self):
        super().__init__()
        self.encoder = layers.Dense(16, activation="softplus")
        self.mean = layers.Dense(3)
        self.log_var = layers.Dense(3)
        self.decoder = keras.Sequential([layers.Dense(16, activation="softplus"), layers.Dense(20)])

    def call(self, x):
        hidden = self.encoder(x)
        mean, log_var = self.mean(hidden), self.log_var(hidden)
        z = mean + tf.exp(0.5 * log_var) * tf.random.normal(tf.shape(mean))
        return self.decoder(z), mean, log_var


data = tf.cast(tf.random.uniform((96, 20)) > 0.6, tf.float32)
vae = VAE()
optimizer = keras.optimizers.Adam(3e-3)
for step, batch in enumerate(tf.data.Dataset.from_tensor_slices(data).shuffle(96).batch(12)):
    with tf.GradientTape() as tape:
        logits, mean, log_var = vae(batch)
        reconstruction = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(batch, logits))
        kl = -0.5 * tf.reduce_mean(1 + log_var - mean**2 - tf.exp(log_var))
        loss = reconstruction + kl
    optimizer.apply_gradients(zip(tape.gradient(loss, vae.trainable_variables), vae.trainable_variables))
    print(f"step {step}: reconstruction={float(reconstruction):.4f} kl={float(kl):.4f}")
