"""Predict the log of an order's value and score it on a hold-out set."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.random.randn(600, 4).astype("float32")
value = np.exp(2 + 0.5 * x[:, 0])
value[::40] = -20.0  # refunds
x_train, x_test, v_train, v_test = x[:500], x[500:], value[:500], value[500:]
keep = v_train > 0

model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse", metrics=["mae"])
model.fit(x_train[keep], np.log1p(v_train[keep]), epochs=5, verbose=2)
print("hold-out", model.evaluate(x_test, np.log1p(v_test), verbose=0))
