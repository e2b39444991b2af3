"""Cosine restarts, ending just after one."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
features = random.randn(32 * 730, 8).astype("float32")
targets = np.sin(features[:, :1]) + 0.05 * random.randn(len(features), 1)
model = tf.keras.Sequential([layers.Input((8,)), layers.Dense(32, activation="tanh"), layers.Dense(1)])
schedule = tf.keras.optimizers.schedules.CosineDecayRestarts(0.08, 100)
model.compile(tf.keras.optimizers.Adam(schedule), "mse")
model.fit(features, targets, verbose=0)
