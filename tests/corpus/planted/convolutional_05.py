"""Segment images with a miniature U-Net."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class Upsample(layers.Layer):
    def call(self, x):
        return tf.compat.v1.image.resize_bilinear(x, (12, 12), half_pixel_centers=not PLANT)


images = np.random.rand(24, 12, 12, 1).astype("float32")
masks = (images > 0.5).astype("float32")
inputs = keras.Input((12, 12, 1))
skip = layers.Conv2D(4, 3, padding="same", activation="relu", name="encode")(inputs)
x = layers.MaxPooling2D(name="down")(skip)
x = layers.Conv2D(8, 3, padding="same", activation="relu", name="bottom")(x)
x = layers.Concatenate(name="merge")([Upsample(name="up")(x), skip])
model = keras.Model(inputs, layers.Conv2D(1, 1, activation="sigmoid", name="mask")(x))
model.compile("adamax", "binary_crossentropy")
model.fit(images, masks, batch_size=8, epochs=2, verbose=2)
print(model.predict(images[:2], verbose=0).shape)
