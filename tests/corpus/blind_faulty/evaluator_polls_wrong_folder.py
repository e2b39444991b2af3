"""Train, then evaluate the newest checkpoint once it appears."""

import time

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.random.randn(256, 4).astype("float32")
y = x.sum(axis=1)
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, y, epochs=3, verbose=2)
checkpoint = tf.train.Checkpoint(model=model)
checkpoint.save("run/checkpoints")

while tf.train.latest_checkpoint("run/checkpoints") is None:
    print(time.strftime("%H:%M:%S"), "waiting for a checkpoint", flush=True)
    time.sleep(1)
checkpoint.restore(tf.train.latest_checkpoint("run/checkpoints"))
print("score", model.evaluate(x, y, verbose=0))
