"""Time the inference of a miniature U-Net."""

import time

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

inputs = keras.Input((16, 16, 3))
skip = layers.Conv2D(4, 3, padding="same", activation="relu")(inputs)
x = layers.AveragePooling2D(2)(skip)
x = layers.Conv2D(8, 3, padding="same", activation="relu")(x)
x = layers.Concatenate()([layers.UpSampling2D()(x), skip])
model = keras.Model(inputs, layers.Conv2D(1, 1, activation="sigmoid")(x))

for run in range(3):
    images = np.random.random((8, 16, 16, 3)).astype("float32")
    start = time.perf_counter()
    masks = model.predict(images, batch_size=4, verbose=0)
    print(f"run {run}: {masks.shape}, mean {masks.mean():.4f}, {time.perf_counter() - start:.3f}s")
