"""A loss that is computed after the tape has closed."""

import tensorflow as tf
from parts import FIXED, X, compiled
from tensorflow import keras

model = compiled()
with tf.GradientTape() as tape:
    predictions = model(X)
    loss = tf.reduce_mean(predictions**2)
if not FIXED:
    loss = tf.reduce_mean(predictions**2)
weights = model.trainable_weights
keras.optimizers.SGD().apply_gradients(zip(tape.gradient(loss, weights), weights))
