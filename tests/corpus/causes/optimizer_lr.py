"""The learning rate under its short name."""

from parts import FIXED
from tensorflow import keras

if FIXED:
    keras.optimizers.Adam(learning_rate=0.01)
else:
    keras.optimizers.Adam(lr=0.01)
