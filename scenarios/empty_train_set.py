# /// script
# [tool.tfmatrix]
# params = { pipeline = ["queue", "dataset", "arrays"] }
# choices = { pipeline = ["queue", "dataset", "arrays"] }
# ignore = ["slow", "starved", "leak"]
# ///
"""Training on no records must stop promptly, with an error. Hanging fails, and so does returning as if it had trained.

queue    queue runners read an empty record file into a padded batch, in a Session.run loop
dataset  Keras' fit reads an empty Dataset with repeat()
arrays   Keras' fit reads empty arrays
"""

import argparse
import sys
import tempfile

import numpy as np
import tensorflow as tf

TYPE_CHECKING = False  # Python 2.7 has no `typing`.
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

try:
    import tfmatrix_probe as probe
except ImportError:  # running alone
    probe = None  # type: ignore[assignment]

VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])


def train_from_queue(path):
    # type: (str) -> None
    v1 = tf.compat.v1 if VERSION >= (1, 13) else tf
    with tf.Graph().as_default():
        _, record = v1.TFRecordReader().read(v1.train.string_input_producer([path]))
        batch = v1.train.batch([v1.decode_raw(record, tf.float32)], batch_size=4, dynamic_pad=True)
        loss = tf.reduce_mean(tf.square(batch * v1.Variable(1.0)))
        train = v1.train.GradientDescentOptimizer(0.1).minimize(loss)
        with v1.Session() as session:
            session.run(v1.global_variables_initializer())
            v1.train.start_queue_runners(session, v1.train.Coordinator())
            try:
                session.run([train, loss])
            except tf.errors.OutOfRangeError as error:
                print("It stopped, as it should: %s" % error.message)
                return
    sys.exit("A training step ran on no records.")


def fit(pipeline, count):
    # type: (str, int) -> Any
    """Returns a function that trains on `count` records."""
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(4,))])
    model.set_weights([np.full((4, 1), 0.1), np.zeros(1)])
    model.compile("sgd", "mse")
    features = np.random.RandomState(0).rand(count, 4).astype("float32")
    targets = features.sum(axis=1, keepdims=True)
    if pipeline == "arrays":
        return lambda: model.fit(features, targets, batch_size=4, verbose=0)
    dataset = tf.data.Dataset.from_tensor_slices((features, targets)).repeat().batch(4)
    return lambda: model.fit(dataset, steps_per_epoch=2, verbose=0)


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pipeline", choices=["queue", "dataset", "arrays"], default="queue")
    pipeline = parser.parse_args().pipeline
    if pipeline == "queue":
        with tempfile.NamedTemporaryFile(suffix=".tfrecord") as empty:
            return train_from_queue(empty.name)
    if VERSION < (1, 4):
        (probe.decline if probe else sys.exit)("Before TensorFlow 1.4, there is no tf.keras.")
    if pipeline == "dataset" and VERSION < (1, 9):
        (probe.decline if probe else sys.exit)("Before TensorFlow 1.9, fit cannot read a Dataset.")
    fit(pipeline, 8)()  # the same code works on some records, so an error below is about there being none
    train = fit(pipeline, 0)
    try:
        train()
    except Exception as error:
        print("It stopped, as it should: %s: %s" % (type(error).__name__, error))
    else:
        sys.exit("fit returned normally, having trained nothing.")


if __name__ == "__main__":
    main()
