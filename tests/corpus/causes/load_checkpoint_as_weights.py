"""Weights in TensorFlow's checkpoint format."""

import tensorflow as tf
from parts import FIXED, compiled

model = compiled()
if FIXED:
    model.save_weights("best.weights.h5")
    model.load_weights("best.weights.h5")
else:
    path = tf.train.Checkpoint(model).write("best")
    model.load_weights(path)
