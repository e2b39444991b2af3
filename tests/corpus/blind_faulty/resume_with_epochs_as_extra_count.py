"""Continue a run from its saved epoch for five more epochs."""

import numpy as np
import tensorflow as tf

COMPLETED_EPOCHS = 20
EXTRA_EPOCHS = 5

tf.keras.utils.set_random_seed(0)
x = np.random.randn(256, 4).astype("float32")
y = x.sum(axis=1)
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
model.compile("adam", "mse")
model.fit(x, y, initial_epoch=COMPLETED_EPOCHS, epochs=EXTRA_EPOCHS, verbose=2)
print("final loss", model.evaluate(x, y, verbose=0))
model.save("resumed.keras")
