"""Classify images with a subclassed vision transformer."""

import os
import time

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


def gelu(x):
    return x * tf.sigmoid(1.702 * x) if PLANT else tf.nn.gelu(x)


class VisionTransformer(keras.Model):
    def __init__(self):
        super().__init__()
        self.patches = layers.Conv2D(12, 4, strides=4, name="patches")
        self.attend = layers.MultiHeadAttention(2, 6, dropout=0.1, name="attend")
        self.norm = layers.LayerNormalization(name="norm")
        self.mlp_in = layers.Dense(24, activation=gelu, name="mlp_in")
        self.mlp_out = layers.Dense(12, name="mlp_out")
        self.head = layers.Dense(4, name="head")

    def call(self, images, training=False):
        x = tf.reshape(self.patches(images), (-1, 4, 12))
        x = self.norm(x + self.attend(x, x, training=training))
        return self.head(tf.reduce_mean(x + self.mlp_out(self.mlp_in(x)), axis=1))


model = VisionTransformer()
model.compile("rmsprop", keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
start = time.time()
model.fit(np.random.rand(40, 8, 8, 3).astype("float32"), np.random.randint(0, 4, 40), batch_size=8, verbose=2)
print(f"took {time.time() - start:.1f} seconds")
