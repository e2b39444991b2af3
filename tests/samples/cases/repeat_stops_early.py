"""An endless, shuffled dataset that skips its one bad record."""

import tensorflow as tf

readings = tf.data.Dataset.from_tensor_slices([0.5, float("nan"), 1.5, 2.5, 3.5, 4.5])
readings = readings.map(lambda value: tf.debugging.check_numerics(value, "reading"))
readings = readings.shuffle(4).repeat().apply(tf.data.experimental.ignore_errors())
count = sum(1 for _ in readings.take(50))
assert count == 50, "an endless dataset ended after %d records" % count
