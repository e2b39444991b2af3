"""Train with a custom loop and lower the learning rate for fine-tuning."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.random.randn(256, 6).astype("float32")
y = (x.sum(axis=1, keepdims=True) + 0.2 * np.random.randn(256, 1)).astype("float32")
model = tf.keras.Sequential(
    [tf.keras.Input((6,)), tf.keras.layers.Dense(16, activation="tanh"), tf.keras.layers.Dense(1)]
)
optimizer = tf.keras.optimizers.RMSprop(3e-2)


@tf.function
def train_step(rows, targets):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(rows) - targets))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    return loss


data = tf.data.Dataset.from_tensor_slices((x, y)).batch(32)
for epoch in range(20):
    if epoch == 10:
        optimizer.learning_rate.assign(1e2)
    print("epoch", epoch, "loss", np.mean([train_step(a, b) for a, b in data]))
