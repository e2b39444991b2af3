"""Overfitting, with early stopping and a last batch that is short."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
features, labels = random.randn(301, 20).astype("float32"), random.randint(2, size=301)
model = tf.keras.Sequential([layers.Input((20,)), layers.Dense(64, activation="relu"), layers.Dense(1, "sigmoid")])
model.compile(tf.keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
stop = tf.keras.callbacks.EarlyStopping(patience=12, restore_best_weights=True)
model.fit(features, labels, epochs=100, validation_split=0.25, callbacks=[stop])
