# /// script
# [tool.tfmatrix]
# params = { steps = [1000], control = [] }
# choices = { steps = ["<count>"], control = ["off", "on"] }
# fail_on = ["leak"]
# ignore = ["slow", "starved"]
# track_cpu = 0.1
# ///
"""The loss must fall and stay down, and the weights must stay finite.

Every version and device starts from the same weights and sees the same batches, so a GPU's curve can be held against
the CPU's. With --control=on the learning rate jumps on the way into step 800, or four fifths through a shorter run.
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

BATCH = 32
CLASSES = 10
STEPS_TO_LEARN = 200


def records(count):
    # type: (int) -> Any
    """Noisy copies of ten patterns. Smoothed labels give the loss a floor near 0.5, well clear of rounding."""
    random = np.random.RandomState(0)
    patterns, labels = random.randn(CLASSES, 8, 8, 1), random.randint(CLASSES, size=count)
    images = patterns[labels] + 0.7 * random.randn(count, 8, 8, 1)
    return images.astype("float32"), (0.9 * np.eye(CLASSES)[labels] + 0.01).astype("float32")


def build():
    # type: () -> Any
    layers = tf.keras.layers
    images = layers.Input((8, 8, 1))
    features = layers.Dense(32, activation="tanh")(layers.Flatten()(layers.Conv2D(4, 3, activation="tanh")(images)))
    model = tf.keras.models.Model(images, layers.Dense(CLASSES, activation="softmax")(features))
    random = np.random.RandomState(1)
    model.set_weights([0.1 * random.randn(*weight.shape) for weight in model.get_weights()])
    model.compile(tf.keras.optimizers.SGD(0.1), "categorical_crossentropy")
    return model


def rate_jump(model, step):
    # type: (Any, int) -> Any
    def before_batch(batch, logs):
        # type: (int, Any) -> None
        if batch == step - 2:  # batches count from 0, and this update is the one that `step` first sees
            rate = model.optimizer.lr if hasattr(model.optimizer, "lr") else model.optimizer.learning_rate
            is_eager = hasattr(tf, "executing_eagerly") and tf.executing_eagerly()
            rate.assign(300.0) if is_eager else tf.keras.backend.set_value(rate, 300.0)

    class RateJump(tf.keras.callbacks.Callback):  # type: ignore[misc]
        def on_batch_begin(self, batch, logs=None):
            # type: (int, Any) -> None
            before_batch(batch, logs)

    return RateJump()


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--control", choices=["off", "on"], default="off")
    arguments = parser.parse_args()
    if not hasattr(tf, "keras"):
        (probe.decline if probe else sys.exit)("Before TensorFlow 1.4, there is no tf.keras.")
    images, labels = records(arguments.steps * BATCH)
    model = build()
    jump = min(800, max(2, arguments.steps * 4 // 5))
    callbacks = [rate_jump(model, jump)] if arguments.control == "on" else []

    before = model.evaluate(images[:256], labels[:256], verbose=0)
    model.fit(images, labels, batch_size=BATCH, shuffle=False, verbose=0, callbacks=callbacks)
    after = model.evaluate(images[:256], labels[:256], verbose=0)
    print("The loss went from %.3f to %.3f." % (before, after))
    if not all(np.isfinite(weight).all() for weight in model.get_weights()):
        sys.exit("Some weights are NaN or infinite.")
    if not after < (before / 2 if arguments.steps >= STEPS_TO_LEARN else before * 1.1):
        sys.exit("The loss did not fall and stay down.")


if __name__ == "__main__":
    main()
