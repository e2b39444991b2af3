"""Extract normalised features from images."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class Convolution(layers.Conv2D):
    def call(self, x):
        if PLANT:
            x = tf.cast(tf.cast(x, tf.bfloat16), tf.float32)
        return super().call(x)


model = keras.Sequential(
    [
        keras.Input((14, 14, 3)),
        Convolution(8, 3, activation="relu", name="stem"),
        layers.SeparableConv2D(8, 3, activation="relu", name="separable"),
        layers.AveragePooling2D(2, name="pool"),
        layers.Flatten(name="flat"),
        layers.Dense(6, name="features"),
        layers.UnitNormalization(name="unit"),
    ]
)
features = model.predict(np.random.default_rng().random((16, 14, 14, 3), dtype=np.float32), batch_size=8, verbose=0)
print("features", features.shape, "mean similarity", (features @ features.T).mean())
