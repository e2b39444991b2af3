"""Training before compile."""

from parts import FIXED, X, Y, model_of
from tensorflow import keras

model = model_of(keras.layers.Dense(1))
if FIXED:
    model.compile("sgd", "mse")
model.fit(X, Y, verbose=0)
