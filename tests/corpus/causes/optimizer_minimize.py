"""A step through minimize."""

import tensorflow as tf
from parts import FIXED, X, compiled
from tensorflow import keras

model = compiled()
optimizer = keras.optimizers.SGD()
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(model(X) ** 2)
weights = model.trainable_weights
if FIXED:
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
else:
    optimizer.minimize(loss, weights, tape=tape)
