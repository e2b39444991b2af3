"""A model gives a list of outputs, and its labels come by name. Keras' pull request 22663 mended this."""

import keras
import numpy as np

rows = keras.Input((4,))
model = keras.Model(rows, [keras.layers.Dense(5, name="wide")(rows), keras.layers.Dense(2, name="narrow")(rows)])
model.compile("sgd", loss={"wide": "mse", "narrow": "mse"}, metrics={"wide": "mae", "narrow": "mae"})
model.evaluate(np.ones((3, 4)), {"wide": np.ones((3, 5)), "narrow": np.ones((3, 2))}, verbose=0)
