"""Train a next-token model with a compiled step."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class ScaledEmbedding(layers.Embedding):
    def call(self, ids):
        return super().call(ids) * (self.output_dim - 1 if PLANT else self.output_dim) ** 0.5


model = keras.Sequential(
    [
        keras.Input((6,), dtype="int32"),
        ScaledEmbedding(20, 16, name="embed"),
        layers.LSTM(10, return_sequences=True, name="lstm"),
        layers.Dropout(0.1, name="drop"),
        layers.Dense(20, name="logits"),
    ]
)
optimizer = keras.optimizers.Adam(0.01)
loss_fn = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@tf.function
def train_step(batch):
    with tf.GradientTape() as tape:
        loss = loss_fn(batch[:, 1:], model(batch[:, :-1], training=True))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    return loss


corpus = tf.random.uniform((64, 7), maxval=20, dtype=tf.int32)
for batch in tf.data.Dataset.from_tensor_slices(corpus).shuffle(64).batch(8):
    print("perplexity", np.exp(train_step(batch).numpy()))
