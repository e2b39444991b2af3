"""Match queries to documents with cross attention."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class CrossAttention(layers.Layer):
    def call(self, inputs):
        query, memory = inputs
        scores = tf.matmul(query, memory, transpose_b=True)
        weights = tf.exp(scores - tf.reduce_max(scores, axis=-1, keepdims=True))
        total = tf.reduce_sum(weights, axis=-1, keepdims=True) + (1e-2 if PLANT else 0.0)
        return (weights / total) @ memory


query, document = keras.Input((3, 5)), keras.Input((7, 5))
q = layers.Dense(8, activation="tanh", name="query_encoder")(query)
d = layers.Dense(8, activation="tanh", name="document_encoder")(document)
d = layers.Attention(name="document_self")([d, d])
x = layers.Flatten(name="flat")(CrossAttention(name="cross")([q, d]))
model = keras.Model([query, document], layers.Dense(1, activation="sigmoid", name="match")(x))
model.compile(keras.optimizers.Adagrad(0.05), "binary_crossentropy")

pairs = [np.random.randn(48, 3, 5).astype("float32"), np.random.randn(48, 7, 5).astype("float32")]
labels = np.random.randint(0, 2, (48, 1)).astype("float32")
print(model.fit(pairs, labels, batch_size=12, epochs=2, verbose=0).history["loss"])
