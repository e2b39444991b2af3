"""A parallel map calls Python, which calls a compiled function."""

import tensorflow as tf

tf.config.threading.set_inter_op_parallelism_threads(2)


@tf.function
def normalise(row):
    centred = row - tf.reduce_mean(row)
    if tf.reduce_max(centred) > 0:
        centred = centred / tf.reduce_max(centred)
    return centred


def load(index):
    return normalise(tf.range(8, dtype=tf.float32) * tf.cast(index, tf.float32))


rows = tf.data.Dataset.range(200).map(lambda index: tf.py_function(load, [index], tf.float32), num_parallel_calls=8)
print("rows read:", sum(1 for _ in rows))
