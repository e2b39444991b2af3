"""Classify token sequences with one transformer encoder block."""

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

tokens = np.random.randint(0, 40, (64, 8))
labels = (tokens[:, 0] > 20).astype("int32")

inputs = keras.Input((8,), dtype="int32")
x = layers.Embedding(40, 12)(inputs)
x = layers.LayerNormalization()(x + layers.Dropout(0.1)(layers.MultiHeadAttention(2, 6)(x, x)))
x = layers.LayerNormalization()(x + layers.Dense(12)(layers.Dense(24, activation="gelu")(x)))
model = keras.Model(inputs, layers.Dense(2, activation="softmax")(layers.GlobalAveragePooling1D()(x)))
model.compile(optimizer="sgd", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(tokens, labels, batch_size=16, epochs=2, validation_split=0.25, verbose=2)
