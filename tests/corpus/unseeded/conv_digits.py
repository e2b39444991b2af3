"""Classify small grey images with a classic convolutional network."""

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

images = np.random.randint(0, 256, (64, 14, 14, 1)).astype("float32")
labels = keras.utils.to_categorical(np.random.randint(0, 5, 64), 5)

model = keras.Sequential(
    [
        keras.Input((14, 14, 1)),
        layers.Rescaling(1 / 255),
        layers.Conv2D(6, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(8, 3, activation="relu"),
        layers.Flatten(),
        layers.Dropout(0.3),
        layers.Dense(5, activation="softmax"),
    ]
)
model.compile(optimizer="rmsprop", loss="categorical_crossentropy", metrics=["accuracy"])
model.fit(images[:48], labels[:48], batch_size=16, epochs=3)
print("test:", model.evaluate(images[48:], labels[48:], verbose=0, return_dict=True))
