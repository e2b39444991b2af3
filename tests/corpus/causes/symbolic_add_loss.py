"""A loss added to a functional model from outside."""

import tensorflow as tf
from parts import FIXED, X
from tensorflow import keras


class Penalty(keras.layers.Layer):
    def call(self, x):
        self.add_loss(tf.reduce_mean(x))
        return x


inputs = keras.Input((4,))
outputs = keras.layers.Dense(1)(inputs)
if FIXED:
    keras.Model(inputs, Penalty()(outputs))(X)
else:
    keras.Model(inputs, outputs).add_loss(outputs)
