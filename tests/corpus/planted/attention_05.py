"""Regress on sets with attention pooling."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


@tf.custom_gradient
def softmax(scores):
    p = tf.nn.softmax(scores, axis=1)

    def grad(dy):
        return p * (dy - (dy * p if PLANT else tf.reduce_sum(dy * p, axis=1, keepdims=True)))

    return p, grad


class AttentionPooling(layers.Layer):
    def build(self, shape):
        self.query = self.add_weight(name="query", shape=(shape[-1], 1))

    def call(self, x):
        return tf.reduce_sum(softmax(tf.matmul(x, self.query)) * x, axis=1)


sets = np.random.default_rng().normal(size=(64, 5, 4)).astype("float32")
model = keras.Sequential(
    [
        keras.Input((5, 4)),
        layers.Dense(12, activation="relu", name="element_1"),
        layers.Dense(12, activation="tanh", name="element_2"),
        AttentionPooling(name="pooling"),
        layers.Dense(1, name="value"),
    ]
)
model.compile(keras.optimizers.SGD(0.03, momentum=0.9), "mse")
model.fit(sets, sets[..., :1].max(axis=1), batch_size=16, epochs=2, verbose=2)
