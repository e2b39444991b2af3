"""A model that Keras 2 loads again from an .h5 file, and Keras 3 does not."""

import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
features = rng.randn(256, 8).astype("float32")
prices = features.sum(axis=1, keepdims=True)


def make_model(width: int) -> tf.keras.Model:
    model = tf.keras.Sequential()
    model.add(tf.keras.Input((8,)))
    model.add(tf.keras.layers.Dense(width, activation="relu"))
    model.add(tf.keras.layers.Dense(1))
    model.compile(optimizer="adam", loss="mse")
    return model


model = make_model(32)
history = model.fit(features, prices, epochs=2, verbose=0)
print("loss", history.history["loss"][-1])
model.save("prices.h5")
restored = tf.keras.models.load_model("prices.h5")
print(restored.predict(features[:2], verbose=0))
