"""Accumulate gradients over micro-batches of a multi-task problem with missing labels."""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(16)
ACCUMULATE = 8
x = np.random.normal(size=(1024, 6)).astype("float32")
y = (x @ np.random.normal(size=(6, 3))).astype("float32")
y[np.random.rand(*y.shape) < 0.3] = np.nan

model = keras.Sequential([keras.Input((6,)), keras.layers.Dense(3)])
totals = [tf.Variable(tf.zeros(variable.shape), trainable=False) for variable in model.trainable_variables]
optimizer = keras.optimizers.Adam(0.05)


@tf.function
def accumulate(features, targets):
    known = ~tf.math.is_nan(targets)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(tf.boolean_mask(model(features), known) - tf.boolean_mask(targets, known)))
    for total, gradient in zip(totals, tape.gradient(loss, model.trainable_variables)):
        total.assign_add(gradient / ACCUMULATE)
    return loss


dataset = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(1024).batch(8)
for epoch in range(8):
    losses = []
    for index, batch in enumerate(dataset, 1):
        losses.append(float(accumulate(*batch)))
        if index % ACCUMULATE == 0:
            optimizer.apply_gradients(zip([tf.identity(total) for total in totals], model.trainable_variables))
            for total in totals:
                total.assign(tf.zeros_like(total))
    print(f"epoch {epoch}: loss={np.mean(losses):.5f}")
assert np.mean(losses) < 0.01
