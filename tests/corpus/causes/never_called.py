"""The input of a Sequential model that was only built."""

from parts import FIXED, model_of
from tensorflow import keras

model = model_of(keras.layers.Dense(2), keras.layers.Dense(1))
if FIXED:
    keras.Model(model.inputs, model.layers[-1].output)
else:
    keras.Model(model.input, model.output)
