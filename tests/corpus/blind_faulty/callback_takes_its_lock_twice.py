"""Record metrics in a thread-safe logger that flushes every third epoch."""

import threading

import numpy as np
import tensorflow as tf


class BufferedLogger(tf.keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()
        self.rows = []

    def flush(self):
        with self.lock:
            print("flushing", self.rows)
            self.rows = []

    def on_epoch_end(self, epoch, logs=None):
        with self.lock:
            self.rows.append((epoch, logs["loss"]))
            if len(self.rows) == 3:
                self.flush()


tf.keras.utils.set_random_seed(0)
x = np.random.randn(256, 4).astype("float32")
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, x.sum(axis=1), epochs=6, verbose=2, callbacks=[BufferedLogger()])
