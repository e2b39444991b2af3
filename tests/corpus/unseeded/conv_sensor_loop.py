"""Recognise activities from sensor windows with a custom training loop."""

import time

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

signals = np.random.randn(64, 24, 3).astype("float32")
labels = np.random.randint(0, 3, 64)
dataset = tf.data.Dataset.from_tensor_slices((signals, labels)).shuffle(64).batch(16)

model = keras.Sequential(
    [
        keras.Input((24, 3)),
        layers.Conv1D(8, 5, padding="causal", use_bias=False),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.SpatialDropout1D(0.1),
        layers.Conv1D(8, 3, dilation_rate=2, activation="relu"),
        layers.GlobalMaxPooling1D(),
        layers.Dense(3),
    ]
)
optimizer = keras.optimizers.AdamW(2e-3, weight_decay=0.01)
loss_fn = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
accuracy = keras.metrics.SparseCategoricalAccuracy()
for epoch in range(2):
    start = time.perf_counter()
    accuracy.reset_state()
    for x, y in dataset:
        with tf.GradientTape() as tape:
            logits = model(x, training=True)
            loss = loss_fn(y, logits)
        optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
        accuracy.update_state(y, logits)
    elapsed = 1000 * (time.perf_counter() - start)
    print(f"epoch {epoch + 1}: loss {float(loss):.3f}, accuracy {float(accuracy.result()):.3f}, {elapsed:.0f} ms")
