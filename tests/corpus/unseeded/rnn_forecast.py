"""Forecast a noisy sine wave with a GRU."""

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

series = (np.sin(np.arange(72) / 4) + 0.1 * np.random.randn(72)).astype("float32")
windows = np.stack([series[i : i + 8] for i in range(64)])[..., None]
dataset = tf.data.Dataset.from_tensor_slices((windows, series[8:, None])).shuffle(64).batch(16)

inputs = keras.Input((8, 1))
model = keras.Model(inputs, layers.Dense(1)(layers.GRU(10)(inputs)))
model.compile(optimizer=keras.optimizers.Adam(5e-3), loss="mse")
history = model.fit(dataset, epochs=3, verbose=0)
for epoch, loss in enumerate(history.history["loss"], 1):
    print(f"epoch {epoch}: mse={loss:.5f}")
print("next value:", model.predict(series[None, -8:, None], verbose=0)[0, 0])
