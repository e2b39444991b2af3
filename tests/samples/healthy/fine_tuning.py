"""Train a head, then compile again for a harder task with a larger loss. A finished fit resumes to nothing."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
features = random.randn(32 * 120, 6).astype("float32")
base = layers.Dense(16, activation="relu", trainable=False)
model = tf.keras.Sequential([layers.Input((6,)), base, layers.Dense(1)])
model.compile("adam", "mse")
model.fit(features, features[:, :1], epochs=2, verbose=0)
base.trainable = True
model.compile(tf.keras.optimizers.Adam(1e-4), "mse")
model.fit(features, 20 * random.randn(len(features), 1), verbose=0)
model.fit(features, features[:, :1], initial_epoch=3, epochs=3, verbose=0)
