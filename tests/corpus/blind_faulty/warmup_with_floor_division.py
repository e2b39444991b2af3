"""Compiled training step with a linear warm-up."""

import numpy as np
import tensorflow as tf


class Warmup(tf.keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return tf.minimum(0.01, 0.01 * tf.cast(step, tf.float32) // 20)


tf.keras.utils.set_random_seed(0)
x = np.random.randn(256, 5).astype("float32")
data = tf.data.Dataset.from_tensor_slices((x, x.sum(axis=1, keepdims=True))).shuffle(256).batch(32)
model = tf.keras.Sequential([tf.keras.Input((5,)), tf.keras.layers.Dense(1)])
optimizer = tf.keras.optimizers.Adam(Warmup())


@tf.function
def train_step(rows, targets):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(rows) - targets))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    return loss


for epoch in range(15):
    print("epoch", epoch, "loss", np.mean([train_step(a, b) for a, b in data]))
