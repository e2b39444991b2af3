"""Transfer learning with a frozen base and a new head."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.random.randn(400, 10).astype("float32")
y = x[:, :3].argmax(axis=1)
base = tf.keras.Sequential([tf.keras.Input((10,)), tf.keras.layers.Dense(32, activation="relu")])
model = tf.keras.Sequential([base, tf.keras.layers.Dropout(0.2), tf.keras.layers.Dense(3, activation="softmax")])
for layer in model.layers:
    layer.trainable = False

model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(x, y, epochs=6, validation_split=0.2, verbose=2)
