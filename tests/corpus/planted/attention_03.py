"""Train a two-block causal model with a gradient tape."""

import os

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class CausalAttention(layers.MultiHeadAttention):
    def call(self, query, value, key=None):
        mask = tf.linalg.band_part(tf.ones((1, 6, 6)), -1, 1 if PLANT else 0)
        return super().call(query, value, key, attention_mask=tf.cast(mask, tf.bool))


class LanguageModel(keras.Model):
    def __init__(self):
        super().__init__()
        self.embed = layers.Embedding(20, 8, name="embed")
        self.norm = layers.LayerNormalization(name="norm")
        self.attend_1 = layers.MultiHeadAttention(2, 4, name="attend_1")
        self.attend_2 = CausalAttention(2, 4, name="attend_2")
        self.head = layers.Dense(20, name="head")

    def call(self, ids):
        x = self.norm(self.embed(ids))
        x = x + self.attend_1(x, x, use_causal_mask=True)
        return self.head(x + self.attend_2(x, x))


model = LanguageModel()
optimizer = keras.optimizers.Adam(3e-3)
for step in range(6):
    batch = tf.random.uniform((8, 7), maxval=20, dtype=tf.int32)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(batch[:, 1:], model(batch[:, :-1])))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    print(f"step {step} loss {float(loss):.4f}")
