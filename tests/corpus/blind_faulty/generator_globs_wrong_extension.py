"""Stream training shards from disk with a Python generator."""

import glob
import os

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
os.makedirs("shards", exist_ok=True)
for i in range(4):
    x = np.random.randn(32, 5).astype("float32")
    np.savez(f"shards/part{i}", x=x, y=x.sum(axis=1))


def batches():
    files = glob.glob("shards/*.npy")
    while True:
        np.random.shuffle(files)
        for name in files:
            shard = np.load(name)
            yield shard["x"], shard["y"]


model = tf.keras.Sequential([tf.keras.Input((5,)), tf.keras.layers.Dense(1)])
model.compile("adam", "mse")
model.fit(batches(), steps_per_epoch=4, epochs=5, verbose=2)
