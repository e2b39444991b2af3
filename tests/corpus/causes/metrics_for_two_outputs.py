"""One list of metrics for two outputs."""

from parts import FIXED, X, Y
from tensorflow import keras

inputs = keras.Input((4,))
model = keras.Model(inputs, [keras.layers.Dense(1)(inputs), keras.layers.Dense(1)(inputs)])
model.compile("sgd", ["mse", "mse"], metrics=[["mae"], ["mae"]] if FIXED else ["mae"])
model.evaluate(X, [Y, Y], verbose=0)
