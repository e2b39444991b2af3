"""Classify padded token sequences with a bidirectional LSTM."""

import random

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

reviews = [[random.randint(1, 49) for _ in range(random.randint(4, 10))] for _ in range(48)]
tokens = np.array([review + [0] * (10 - len(review)) for review in reviews])
labels = np.array([[random.choice([0.0, 1.0])] for _ in reviews], dtype="float32")

model = keras.Sequential(
    [
        keras.Input((10,), dtype="int32"),
        layers.Embedding(50, 8, mask_zero=True),
        layers.Bidirectional(layers.LSTM(6)),
        layers.Dropout(0.25),
        layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])
model.fit(tokens, labels, batch_size=12, epochs=2, verbose=2)
