"""Custom loop with a background loader and a status thread."""

import queue
import threading
import time

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
images = np.random.rand(300, 8, 8).astype("float32")
targets = images.mean(axis=(1, 2))
batches = queue.Queue(maxsize=4)


def load():
    for start in range(0, len(images), 32):
        batches.put((images[start : start + 32].reshape(32, 64), targets[start : start + 32]))
    batches.put(None)


def monitor():
    began = time.time()
    while True:
        print(f"[{time.time() - began:.0f}s] queue size {batches.qsize()}", flush=True)
        time.sleep(1)


model = tf.keras.Sequential([tf.keras.Input((64,)), tf.keras.layers.Dense(1)])
model.compile("adam", "mse")
threading.Thread(target=load, daemon=True).start()
threading.Thread(target=monitor, daemon=True).start()
for x, y in iter(batches.get, None):
    print("loss", model.train_on_batch(x, y), flush=True)
