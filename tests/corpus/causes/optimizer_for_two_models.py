"""One optimizer for two models."""

import tensorflow as tf
from parts import FIXED, compiled
from tensorflow import keras

optimizer = keras.optimizers.Adam()
for model in (compiled(), compiled()):
    if FIXED:
        optimizer = keras.optimizers.Adam()
    weights = model.trainable_weights
    optimizer.apply_gradients([(tf.ones(weight.shape), weight) for weight in weights])
