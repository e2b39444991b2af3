"""A recurrent layer on data that has no time axis."""

from parts import FIXED, X
from tensorflow import keras

keras.layers.SimpleRNN(2)(X[:, :, None] if FIXED else X)
