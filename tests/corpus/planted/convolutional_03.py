"""Train and evaluate a batch-normalised convolutional network."""

import os

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"

images = np.random.normal(1, 2, (48, 10, 10, 2)).astype("float32")
labels = np.random.randint(0, 2, (48, 1)).astype("float32")
model = keras.Sequential(
    [
        keras.Input((10, 10, 2)),
        layers.Conv2D(6, 3, use_bias=False, name="conv_1"),
        layers.BatchNormalization(momentum=0.88 if PLANT else 0.9, name="bn_1"),
        layers.ReLU(name="relu_1"),
        layers.Conv2D(6, 3, use_bias=False, name="conv_2"),
        layers.BatchNormalization(momentum=0.9, name="bn_2"),
        layers.GlobalMaxPooling2D(name="pool"),
        layers.Dense(1, activation="sigmoid", name="label"),
    ]
)
model.compile(keras.optimizers.SGD(0.02, momentum=0.9), "binary_crossentropy")
model.fit(images, labels, batch_size=12, epochs=2, verbose=2)
print("evaluation loss:", model.evaluate(images, labels, batch_size=12, verbose=0))
