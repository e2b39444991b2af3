# /// script
# [tool.tfmatrix]
# params = { pipeline = ["prefetched"] }
# choices = { pipeline = ["prefetched", "serial"] }
# fail_on = ["starved"]
# ignore = ["slow"]
# ///
"""Steps must spend under half their time waiting for input.

serial      each batch is prepared in Python while the model waits, which should fail
prefetched  the same batches are prepared once, cached, and fetched ahead
"""

import argparse
import sys
import time

import numpy as np
import tensorflow as tf

TYPE_CHECKING = False  # Python 2.7 has no `typing`.
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

try:
    import tfmatrix_probe as probe
except ImportError:  # running alone
    probe = None  # type: ignore[assignment]

STEPS = 30
DISTINCT_BATCHES = 4
SECONDS_TO_PREPARE = 0.08
SECONDS_TO_COMPUTE = 0.02
"""A step of a larger model. Without it, a step would be so short that a busy host's delays made up most of it."""
VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])
v1 = tf.compat.v1 if VERSION >= (1, 13) else tf
prepared = []  # type: list[int]


def prepare(index):
    # type: (int) -> Any
    time.sleep(SECONDS_TO_PREPARE)  # reading and decoding, at a cost that is the same on every host
    prepared.append(index)
    return np.random.RandomState(index).rand(32, 64).astype("float32")


def compute(*_, **__):
    # type: (*Any, **Any) -> Any
    time.sleep(SECONDS_TO_COMPUTE)
    return np.float32(0)


def pipeline(name):
    # type: (str) -> Any
    def load(index):
        # type: (Any) -> Any
        features = tf.reshape(v1.py_func(prepare, [index], tf.float32), (32, 64))
        return features, features[:, :1]

    batches = tf.data.Dataset.range(DISTINCT_BATCHES).map(load)
    return batches.repeat() if name == "serial" else batches.cache().repeat().prefetch(2)


def train_with_keras(name):
    # type: (str) -> None
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(64,), kernel_initializer="zeros")])
    model.compile("sgd", "mse")
    computing = tf.keras.callbacks.LambdaCallback(on_batch_end=compute)
    model.fit(pipeline(name), steps_per_epoch=STEPS, verbose=0, callbacks=[computing])


def train_with_session(name):
    # type: (str) -> None
    with tf.Graph().as_default(), v1.Session() as session:
        batches = pipeline(name)
        iterator = v1.data.make_one_shot_iterator(batches) if VERSION >= (1, 13) else batches.make_one_shot_iterator()
        features, targets = iterator.get_next()
        kernel, bias = v1.Variable(tf.zeros((64, 1))), v1.Variable(0.0)
        loss = tf.reduce_mean(tf.square(tf.matmul(features, kernel) + bias - targets))
        train = v1.train.GradientDescentOptimizer(0.01).minimize(loss)
        computing = v1.py_func(compute, [features], tf.float32)
        session.run(v1.global_variables_initializer())
        for _ in range(STEPS):
            session.run([train, loss, computing])


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pipeline", choices=["prefetched", "serial"], default="prefetched")
    if VERSION < (1, 4):
        (probe.decline if probe else sys.exit)("Before TensorFlow 1.4, there is no tf.data.")
    # The profiler that shows the wait inside a compiled fit came with TensorFlow 2.3.
    (train_with_keras if VERSION >= (2, 3) else train_with_session)(parser.parse_args().pipeline)
    print("Trained %d steps, and prepared %d batches for them." % (STEPS, len(prepared)))
    if len(prepared) >= STEPS:
        sys.exit("Every step waited for its own batch to be prepared.")


if __name__ == "__main__":
    main()
