"""Weights of a model with fewer layers."""

from parts import FIXED, compiled, model_of
from tensorflow import keras

compiled().save("model.h5")
layers = [keras.layers.Dense(1) for _ in range(1 if FIXED else 2)]
model_of(*layers).load_weights("model.h5")
