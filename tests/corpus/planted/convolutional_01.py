"""Classify small images with strided convolutions."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class StridedConv(layers.Conv2D):
    def call(self, x):
        pad = [1, 0] if PLANT else [0, 1]
        return super().call(tf.pad(x, [[0, 0], pad, pad, [0, 0]]))

    def compute_output_shape(self, shape):
        return tf.TensorShape([shape[0], shape[1] // 2, shape[2] // 2, self.filters])


images = np.random.rand(48, 12, 12, 1).astype("float32")
labels = np.random.randint(0, 4, 48)
inputs = keras.Input((12, 12, 1))
x = layers.Conv2D(6, 3, padding="same", activation="relu", name="conv_1")(inputs)
x = StridedConv(8, 3, strides=2, activation="relu", name="conv_2")(x)
x = layers.Conv2D(8, 3, activation="relu", name="conv_3")(x)
x = layers.GlobalAveragePooling2D(name="pool")(x)
model = keras.Model(inputs, layers.Dense(4, activation="softmax", name="classes")(x))
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(images, labels, batch_size=12, epochs=2, verbose=2)
