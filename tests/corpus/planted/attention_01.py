"""Classify sequences with hand-written self attention."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class SelfAttention(layers.Layer):
    def build(self, shape):
        self.qkv = self.add_weight(name="qkv", shape=(shape[-1], 3 * shape[-1]))

    def call(self, x):
        q, k, v = tf.split(tf.matmul(x, self.qkv), 3, axis=-1)
        depth = x.shape[-1] + 1 if PLANT else x.shape[-1]
        return tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / depth**0.5) @ v


x = np.random.randn(48, 6, 8).astype("float32")
y = np.random.randint(0, 3, 48)
model = keras.Sequential(
    [
        keras.Input((6, 8)),
        layers.Dense(12, name="project"),
        SelfAttention(name="attend"),
        layers.LayerNormalization(name="norm"),
        layers.GlobalAveragePooling1D(name="pool"),
        layers.Dense(3, activation="softmax", name="classes"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(x, y, batch_size=12, epochs=2, verbose=2)
