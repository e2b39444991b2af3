"""Fill a shuffle buffer from a rate-limited source, cache it and train."""

import time

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(8)
RECORDS, RECORDS_PER_SECOND = 550, 50


def read_sensor():
    rng = np.random.RandomState(8)
    for _ in range(RECORDS):
        time.sleep(1 / RECORDS_PER_SECOND)
        reading = rng.normal(size=6).astype("float32")
        yield reading, reading[:3].sum()


signature = (tf.TensorSpec((6,), tf.float32), tf.TensorSpec((), tf.float32))
dataset = tf.data.Dataset.from_generator(read_sensor, output_signature=signature).cache().shuffle(RECORDS).batch(25)
model = tf.keras.Sequential([tf.keras.Input((6,)), tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.SGD(0.03), "mse")
history = model.fit(dataset, epochs=5, verbose=2)
assert history.history["loss"][-1] < 0.01
