"""Train a mobile block with channel gating in a custom loop."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


def hard_sigmoid(x):
    return tf.clip_by_value(x * (0.2 if PLANT else 1 / 6) + 0.5, 0.0, 1.0)


class MobileNet(keras.Model):
    def __init__(self):
        super().__init__()
        self.stem = layers.Conv2D(8, 3, activation="swish", name="stem")
        self.depthwise = layers.DepthwiseConv2D(3, padding="same", name="depthwise")
        self.squeeze = layers.Conv2D(4, 1, activation="tanh", name="squeeze")
        self.excite = layers.Conv2D(8, 1, activation=hard_sigmoid, name="excite")
        self.head = layers.Dense(3, name="head")

    def call(self, x):
        x = self.depthwise(self.stem(x))
        x = x * self.excite(self.squeeze(tf.reduce_mean(x, [1, 2], keepdims=True)))
        return self.head(tf.reduce_mean(x, [1, 2]))


model = MobileNet()
optimizer = keras.optimizers.Adam(5e-3)
for step in range(8):
    images, labels = tf.random.normal((8, 8, 8, 3), mean=1.0), np.random.randint(0, 3, 8)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images)))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    print(step, float(loss))
