"""Regress house prices from normalised features."""

import time

import numpy as np
from tensorflow import keras
from tensorflow.keras import layers

rng = np.random.default_rng()
features = rng.normal([120, 3, 30], [40, 1, 15], size=(96, 3)).astype("float32")
prices = (features @ [[0.02], [0.3], [-0.01]] + rng.normal(0, 0.1, (96, 1))).astype("float32")

normalizer = layers.Normalization()
normalizer.adapt(features)
inputs = keras.Input((3,))
x = layers.Dense(16, use_bias=False)(normalizer(inputs))
x = layers.BatchNormalization()(x)
x = layers.Activation("tanh")(x)
model = keras.Model(inputs, layers.Dense(1)(x))
model.compile(optimizer=keras.optimizers.SGD(0.02, momentum=0.9), loss=keras.losses.Huber(), metrics=["mae"])

start = time.time()
history = model.fit(features, prices, epochs=3, batch_size=24, verbose=0)
print(f"trained in {time.time() - start:.2f} s")
print("mae by epoch:", history.history["mae"])
print("first predictions:", model.predict(features[:4], verbose=0).ravel())
