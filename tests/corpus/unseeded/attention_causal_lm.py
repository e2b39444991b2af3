"""Train a tiny causal language model in a compiled loop."""

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers


class TinyGPT(keras.Model):
    def __init__(self):
        super().__init__()
        self.tokens = layers.Embedding(24, 12)
        self.positions = layers.Embedding(6, 12)
        self.norm = layers.LayerNormalization(epsilon=1e-5)
        self.attention = layers.MultiHeadAttention(3, 4)
        self.dropout = layers.Dropout(0.1)
        self.head = layers.Dense(24)

    def call(self, ids, training=False):
        x = self.tokens(ids) + self.positions(tf.range(6))
        h = self.norm(x)
        return self.head(x + self.dropout(self.attention(h, h, use_causal_mask=True), training=training))


model = TinyGPT()
model(tf.zeros((1, 6), tf.int32))
optimizer = keras.optimizers.AdamW(keras.optimizers.schedules.CosineDecay(3e-3, 10))
loss_fn = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@tf.function
def train_step(batch):
    with tf.GradientTape() as tape:
        loss = loss_fn(batch[:, 1:], model(batch[:, :-1], training=True))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    return loss


corpus = tf.random.uniform((80, 7), maxval=24, dtype=tf.int32)
for step, batch in enumerate(tf.data.Dataset.from_tensor_slices(corpus).shuffle(80).batch(8)):
    print(f"{step:3d} | loss {train_step(batch).numpy():.4f}")
