"""Sweep the learning rate until the loss takes off, then train with a safe rate."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(3)
x = np.random.normal(size=(4096, 10)).astype("float32")
y = x @ np.random.normal(size=(10, 1)) + np.random.normal(0, 0.1, (4096, 1))


class RangeFinder(tf.keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.points = []

    def on_train_batch_end(self, batch, logs=None):
        rate = float(self.model.optimizer.learning_rate)
        self.points.append((logs["loss"], rate))
        self.model.reset_metrics()
        if not logs["loss"] < 100 * self.points[0][0]:
            self.model.stop_training = True
        self.model.optimizer.learning_rate.assign(rate * 1.15)


model = tf.keras.Sequential([tf.keras.Input((10,)), tf.keras.layers.Dense(32, "relu"), tf.keras.layers.Dense(1)])
initial_weights = model.get_weights()
model.compile(tf.keras.optimizers.SGD(1e-4), "mse")
finder = RangeFinder()
model.fit(x, y, batch_size=32, callbacks=[finder], verbose=2)

rate = min(finder.points)[1] / 5
print(f"sweep stopped after {len(finder.points)} batches; using {rate:.4f}")
model.set_weights(initial_weights)
model.compile(tf.keras.optimizers.SGD(rate), "mse")
history = model.fit(x, y, batch_size=32, epochs=5, verbose=2)
assert history.history["loss"][-1] < 0.2
