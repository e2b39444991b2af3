"""Reconstruct sequences with a recurrent autoencoder."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class Decoder(layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight(name="kernel", shape=(shape[-1] + 8, 32))
        self.bias = self.add_weight(name="bias", shape=(32,), initializer="zeros")

    def call(self, x):
        h = c = tf.zeros((tf.shape(x)[0], 8))
        outputs = []
        for frame in tf.unstack(x, axis=1):
            i, f, g, o = tf.split(tf.matmul(tf.concat([frame, h], 1), self.kernel) + self.bias, 4, axis=1)
            c = tf.sigmoid(f + (1.1 if PLANT else 1.0)) * c + tf.sigmoid(i) * tf.tanh(g)
            h = tf.sigmoid(o) * tf.tanh(c)
            outputs.append(h)
        return tf.stack(outputs, axis=1)


x = np.random.default_rng().normal(size=(32, 5, 2)).astype("float32")
model = keras.Sequential(
    [
        keras.Input((5, 2)),
        layers.SimpleRNN(8, name="encoder"),
        layers.RepeatVector(5, name="repeat"),
        Decoder(name="decoder"),
        layers.Dense(2, name="frames"),
    ]
)
model.compile(keras.optimizers.Nadam(3e-3), "mse")
print(model.fit(x, x, batch_size=8, epochs=2, verbose=0).history)
