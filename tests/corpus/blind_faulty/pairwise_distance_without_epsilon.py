"""Metric learning with a contrastive loss over all pairs of a batch."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.random.randn(256, 8).astype("float32")
y = (x[:, 0] > 0).astype("int32")
encoder = tf.keras.Sequential([tf.keras.Input((8,)), tf.keras.layers.Dense(4)])
optimizer = tf.keras.optimizers.Adam(0.01)


@tf.function
def train_step(rows, labels):
    with tf.GradientTape() as tape:
        z = encoder(rows)
        distance = tf.sqrt(tf.reduce_sum(tf.square(z[:, None] - z[None]), axis=-1))
        same = tf.cast(labels[:, None] == labels[None], tf.float32)
        loss = tf.reduce_mean(same * distance + (1 - same) * tf.nn.relu(1 - distance))
    optimizer.apply_gradients(zip(tape.gradient(loss, encoder.trainable_variables), encoder.trainable_variables))


for epoch in range(4):
    for rows, labels in tf.data.Dataset.from_tensor_slices((x, y)).batch(32):
        train_step(rows, labels)
    print("finished epoch", epoch)
encoder.save_weights("encoder.weights.h5")
