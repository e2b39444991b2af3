"""Train behind a random-shift layer. Every version finishes; some take much longer."""

import time

import numpy as np
import tensorflow as tf

layers = tf.keras.layers
model = tf.keras.Sequential(
    [
        layers.Input((8, 8, 1)),
        layers.RandomTranslation(0.1, 0.1),
        layers.Flatten(),
        layers.Dense(1),
    ]
)
model.compile("sgd", "mse")
images = np.random.RandomState(0).rand(256 * 50, 8, 8, 1).astype("float32")
targets = images.mean(axis=(1, 2))
model.fit(images, targets, batch_size=256, verbose=0)
start = time.time()
model.fit(images, targets, batch_size=256, epochs=2, verbose=0)
print("ms a step: %.2f" % ((time.time() - start) * 1000 / 100))
