"""Resume training from the latest checkpoint after a simulated preemption."""

import logging
import tempfile

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(9)
x = np.random.normal(size=(256, 5)).astype("float32")
y = np.tanh(x[:, :1] - x[:, 1:2])
TOTAL_STEPS = 300


class Preempted(RuntimeError):
    pass


def train(folder, preempt_at=None):
    model = tf.keras.Sequential([tf.keras.Input((5,)), tf.keras.layers.Dense(16, "tanh"), tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.Adam(0.01), "mse")
    checkpoint = tf.train.Checkpoint(model=model, step=tf.Variable(0))
    manager = tf.train.CheckpointManager(checkpoint, folder, max_to_keep=2)
    checkpoint.restore(manager.latest_checkpoint).expect_partial()
    print(f"starting at step {int(checkpoint.step)}")
    for step in range(int(checkpoint.step) + 1, TOTAL_STEPS + 1):
        if step == preempt_at:
            raise Preempted(f"preempted at step {step}")
        loss = model.train_on_batch(x, y)
        checkpoint.step.assign(step)
        if step % 50 == 0:
            manager.save()
            print(f"step {step}: loss={loss:.5f}")
    return model.evaluate(x, y, verbose=0)


with tempfile.TemporaryDirectory() as folder:
    try:
        train(folder, preempt_at=130)
    except Preempted:
        logging.exception("run interrupted, restarting")
    final = train(folder)
    assert final < 0.01
    assert np.isclose(train(folder), final)
