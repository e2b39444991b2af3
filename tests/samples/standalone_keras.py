"""A small fit in the Keras that was installed beside TensorFlow, from Keras 1.2 on."""

import keras
import numpy as np

model = keras.models.Sequential([keras.layers.Dense(1, input_shape=(4,))])
model.compile("sgd", "mse")
rows = np.random.RandomState(0).rand(64, 4)
model.fit(rows, rows.sum(axis=1), 8, 2, verbose=0)
