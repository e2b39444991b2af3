"""The training flag, passed to a layer by position."""

from parts import FIXED, X
from tensorflow import keras

dropout = keras.layers.Dropout(0.5)
if FIXED:
    dropout(X, training=True)
else:
    dropout(X, True)
