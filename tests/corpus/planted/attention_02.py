"""Classify tokens with a pre-norm transformer block."""

import os

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"

tokens = np.random.randint(0, 32, (48, 7))
labels = (tokens[:, :1] % 2).astype("float32")
inputs = keras.Input((7,), dtype="int32")
x = layers.Embedding(32, 12, name="embed")(inputs)
h = layers.LayerNormalization(epsilon=1e-5 if PLANT else 1e-6, name="norm_1")(x)
x = layers.Add(name="add_1")([x, layers.MultiHeadAttention(2, 6, name="attend")(h, h)])
h = layers.LayerNormalization(epsilon=1e-6, name="norm_2")(x)
x = layers.Add(name="add_2")([x, layers.Dense(12, activation="gelu", name="ffn")(h)])
x = layers.GlobalAveragePooling1D(name="pool")(x)
model = keras.Model(inputs, layers.Dense(1, activation="sigmoid", name="label")(x))
model.compile(keras.optimizers.AdamW(1e-3), "binary_crossentropy")
model.fit(tf.data.Dataset.from_tensor_slices((tokens, labels)).shuffle(48).batch(12), epochs=2, verbose=2)
