"""A Python function in the input, which loses the shapes."""

import tensorflow as tf
from parts import FIXED, X, Y, model_of
from tensorflow import keras


def load(x, y):
    x, y = tf.numpy_function(lambda *values: values, [x, y], [tf.float32, tf.float32])
    if FIXED:
        return tf.ensure_shape(x, [None, 4]), tf.ensure_shape(y, [None, 1])
    return x, y


model = model_of(keras.layers.Dense(1))
model.compile("sgd", "mse", metrics=["accuracy"])
model.fit(tf.data.Dataset.from_tensor_slices((X, Y)).batch(4).map(load), verbose=0)
