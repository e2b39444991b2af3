"""A TensorFlow function in the middle of a functional model."""

import tensorflow as tf
from parts import FIXED, X
from tensorflow import keras

inputs = keras.Input((4,))
square = keras.ops.square if FIXED else tf.square
keras.Model(inputs, square(inputs))(X)
