"""Train a character model with clipped gradients and sample from it."""

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers


class CharModel(keras.Model):
    def __init__(self, size):
        super().__init__()
        self.embedding = layers.Embedding(size, 8)
        self.rnn = layers.SimpleRNN(16, return_sequences=True)
        self.logits = layers.Dense(size)

    def call(self, x):
        return self.logits(self.rnn(self.embedding(x)))


text = "the quick brown fox jumps over the lazy dog " * 4
alphabet = sorted(set(text))
ids = np.array([alphabet.index(c) for c in text])
model = CharModel(len(alphabet))
optimizer = keras.optimizers.SGD(0.1)
for step in range(8):
    batch = np.stack([ids[i : i + 7] for i in np.random.randint(0, len(ids) - 7, 8)])
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(batch[:, 1:], model(batch[:, :-1])))
    grads, norm = tf.clip_by_global_norm(tape.gradient(loss, model.trainable_variables), 1.0)
    optimizer.apply_gradients(zip(grads, model.trainable_variables))
    print(f"step {step} perplexity {np.exp(loss.numpy()):.2f} gradient norm {float(norm):.3f}")
samples = tf.random.categorical(model(ids[None, :6])[:, -1], 5)[0]
print("candidates:", [alphabet[i] for i in samples.numpy()])
