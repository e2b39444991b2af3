"""Eager training loop with gradient clipping."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.random.randn(256, 6).astype("float32")
data = tf.data.Dataset.from_tensor_slices((x, x[:, :3].argmax(axis=1))).shuffle(256).batch(32)
model = tf.keras.Sequential([tf.keras.Input((6,)), tf.keras.layers.Dense(3)])
optimizer = tf.keras.optimizers.Adam(0.01)
loss_fn = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)

for epoch in range(8):
    for rows, labels in data:
        with tf.GradientTape() as tape:
            loss = loss_fn(labels, model(rows, training=True))
        gradients = tape.gradient(loss, model.trainable_variables)
        gradients, norm = tf.clip_by_global_norm(gradients, 1.0)
    print(f"epoch {epoch} loss {loss:.4f} gradient norm {norm:.3f}")
