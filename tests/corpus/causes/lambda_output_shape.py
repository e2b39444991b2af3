"""A Lambda layer whose shape Keras cannot work out."""

import tensorflow as tf
from parts import FIXED, X
from tensorflow import keras


def doubled(x):
    return tf.constant(x.numpy() * 2)


inputs = keras.Input((4,))
outputs = keras.layers.Lambda(doubled, output_shape=(4,) if FIXED else None)(inputs)
keras.Model(inputs, outputs)(X)
