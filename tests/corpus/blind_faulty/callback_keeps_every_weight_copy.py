"""Report how far the weights move in each batch."""

import numpy as np
import tensorflow as tf


class UpdateSize(tf.keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.snapshots = [self.model.get_weights()]

    def on_train_batch_end(self, batch, logs=None):
        self.snapshots.append(self.model.get_weights())
        self.moved = np.abs(self.snapshots[-1][0] - self.snapshots[-2][0]).mean()

    def on_epoch_end(self, epoch, logs=None):
        print("mean update", self.moved)


tf.keras.utils.set_random_seed(0)
x = np.random.randn(640, 400).astype("float32")
model = tf.keras.Sequential(
    [tf.keras.Input((400,)), tf.keras.layers.Dense(400, activation="relu"), tf.keras.layers.Dense(1)]
)
model.compile("sgd", "mse")
model.fit(x, x[:, 0], epochs=35, verbose=2, callbacks=[UpdateSize()])
