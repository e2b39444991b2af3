"""A layer of TensorFlow 1."""

import tensorflow as tf
from parts import FIXED, X
from tensorflow import keras

if FIXED:
    keras.layers.Dense(1)(X)
else:
    with tf.Graph().as_default():
        tf.compat.v1.layers.dense(tf.constant(X), 1)
