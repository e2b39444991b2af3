"""Sweep the learning rate in a process pool and save each model."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np


def trial(rate):
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    x = np.random.randn(256, 4).astype("float32")
    model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.SGD(rate), "mse")
    model.fit(x, x.sum(axis=1), epochs=3, verbose=2)
    model.save_weights(f"trial_{rate}.ckpt")


if __name__ == "__main__":
    with ProcessPoolExecutor(max_workers=1) as pool:
        for rate in (0.01, 0.03):
            pool.submit(trial, rate)
    print("sweep finished")
