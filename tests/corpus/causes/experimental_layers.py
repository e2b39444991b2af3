"""A preprocessing layer under its first name."""

from parts import FIXED
from tensorflow import keras

layers = keras.layers if FIXED else keras.layers.experimental.preprocessing
layers.Rescaling(0.5)
