"""A custom train_step that returns the batch's own loss, with a penalty that is phased in."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)


class Autoencoder(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.encode, self.decode = layers.Dense(4), layers.Dense(4)

    def call(self, batch):
        return self.decode(self.encode(batch))

    def train_step(self, batch):
        weight = tf.minimum(1.0, tf.cast(self.optimizer.iterations, tf.float32) / 400) ** 3
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(self(batch) - batch)) + weight * tf.reduce_mean(self.encode(batch) ** 2)
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.trainable_variables), self.trainable_variables))
        return {"loss": loss}


model = Autoencoder()
model.compile(tf.keras.optimizers.Adam(0.03))
model.fit(random.randn(32 * 200, 4).astype("float32"), epochs=3, verbose=0)
