"""Denoise images with an instance-normalised autoencoder."""

import os

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class InstanceNorm(layers.Layer):
    def build(self, shape):
        self.gamma = self.add_weight(name="gamma", shape=(shape[-1],), initializer="ones")

    def call(self, x):
        mean, variance = tf.nn.moments(x, [1, 2], keepdims=True)
        if PLANT:
            count = x.shape[1] * x.shape[2]
            variance *= count / (count - 1)
        return self.gamma * (x - mean) * tf.math.rsqrt(variance + 1e-5)


clean = tf.random.uniform((32, 8, 8, 1))
dataset = tf.data.Dataset.from_tensor_slices(clean).shuffle(32).batch(8)
dataset = dataset.map(lambda x: (x + tf.random.normal(tf.shape(x), stddev=0.1), x))
model = keras.Sequential(
    [
        keras.Input((8, 8, 1)),
        layers.Conv2D(6, 3, strides=2, padding="same", activation="elu", name="conv_enc"),
        layers.GroupNormalization(groups=2, name="norm_enc"),
        layers.Conv2DTranspose(6, 3, strides=2, padding="same", activation="elu", name="conv_dec"),
        InstanceNorm(name="norm_dec"),
        layers.Conv2D(1, 3, padding="same", activation="sigmoid", name="image"),
    ]
)
model.compile(keras.optimizers.AdamW(2e-3), "mse")
model.fit(dataset, epochs=2, verbose=2)
