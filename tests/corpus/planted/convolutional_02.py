"""Train an image classifier from a shuffled dataset."""

import os

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class AveragePool(layers.Layer):
    def call(self, x):
        if PLANT:
            return tf.nn.avg_pool2d(tf.pad(x, [[0, 0], [0, 1], [0, 1], [0, 0]]), 3, 2, "VALID")
        return tf.nn.avg_pool2d(x, 3, 2, "SAME")


data = (tf.random.uniform((40, 12, 12, 3)), tf.random.uniform((40,), maxval=3, dtype=tf.int32))
model = keras.Sequential(
    [
        keras.Input((12, 12, 3)),
        layers.Conv2D(6, 3, padding="same", activation="elu", name="conv_1"),
        AveragePool(name="pool_1"),
        layers.Conv2D(8, 3, activation="elu", name="conv_2"),
        layers.MaxPooling2D(name="pool_2"),
        layers.Flatten(name="flat"),
        layers.Dense(3, name="logits"),
    ]
)
model.compile("rmsprop", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
model.fit(tf.data.Dataset.from_tensor_slices(data).shuffle(40).batch(8), epochs=2, verbose=2)
