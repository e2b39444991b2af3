"""A small fit, and then a use of something that Keras 2.13 removed."""

import numpy as np
import tensorflow as tf

features = np.random.RandomState(0).rand(64, 8).astype("float32")
model = tf.keras.Sequential([tf.keras.Input((8,)), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(features, features.sum(axis=1), batch_size=8, epochs=2, verbose=0)
assert hasattr(tf.keras, "wrappers")
