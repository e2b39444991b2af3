# /// script
# [tool.tfmatrix]
# params = { batch = [32], mode = ["graph"], control = [] }
# choices = { batch = ["<count>"], mode = ["graph", "eager"], control = ["off", "on"] }
# fail_on = ["leak"]
# ignore = ["slow", "starved"]
# ///
"""A convolutional Keras model, fed by tf.data, must finish its steps.

With --control=on the pipeline stalls after step 9, inside TensorFlow, in a filter that drops every record.
"""

import argparse
import sys

import numpy as np
import tensorflow as tf

TYPE_CHECKING = False  # Python 2.7 has no `typing`.
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

try:
    import tfmatrix_probe as probe
except ImportError:  # running alone
    probe = None  # type: ignore[assignment]

STEPS = 40
CONTROL_STEPS = 9
VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])


def pipeline(batch, stall):
    # type: (int, bool) -> Any
    random = np.random.RandomState(0)
    images = random.rand(256, 16, 16, 3).astype("float32")
    labels = np.eye(10, dtype="float32")[random.randint(10, size=256)]
    batches = tf.data.Dataset.from_tensor_slices((images, labels)).repeat().batch(batch)
    if stall:
        never = batches.filter(lambda image, label: tf.reduce_min(image) > 1)
        batches = batches.take(CONTROL_STEPS).concatenate(never)
    return batches


def build(images):
    # type: (Any) -> Any
    layers = tf.keras.layers
    features = layers.MaxPooling2D()(layers.Conv2D(8, 3, activation="relu")(images))
    features = layers.Flatten()(layers.Conv2D(16, 3, activation="relu")(features))
    model = tf.keras.Model(images, layers.Dense(10, activation="softmax")(features))
    random = np.random.RandomState(1)
    model.set_weights([0.1 * random.randn(*weight.shape) for weight in model.get_weights()])
    return model


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--mode", choices=["graph", "eager"], default="graph")
    parser.add_argument("--control", choices=["off", "on"], default="off")
    arguments = parser.parse_args()
    eager = arguments.mode == "eager"
    if VERSION < (1, 5):
        (probe.decline if probe else sys.exit)("Before TensorFlow 1.5, fit cannot read from tf.data.")
    if eager and VERSION < (1, 9):
        (probe.decline if probe else sys.exit)("Before TensorFlow 1.9, eager fit cannot read a Dataset.")
    if eager and VERSION < (2, 0):
        tf.enable_eager_execution()

    data, options = pipeline(arguments.batch, arguments.control == "on"), {}
    optimizer = tf.train.GradientDescentOptimizer(0.01) if eager and VERSION < (2, 0) else "sgd"
    if VERSION < (1, 9):  # fit takes no Dataset yet, so the iterator's tensors are wired into the model
        images, labels = data.make_one_shot_iterator().get_next()
        model, data, options = build(tf.keras.layers.Input(tensor=images)), None, {"target_tensors": [labels]}
    else:
        model = build(tf.keras.layers.Input((16, 16, 3)))
    if eager and VERSION >= (2, 0):
        options = {"run_eagerly": True}  # type: ignore[dict-item]
    model.compile(optimizer, "categorical_crossentropy", **options)
    history = model.fit(data, epochs=1, steps_per_epoch=STEPS, verbose=0)
    print("Finished %d steps with a loss of %.3f." % (STEPS, history.history["loss"][-1]))


if __name__ == "__main__":
    main()
