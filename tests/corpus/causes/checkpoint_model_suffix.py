"""A checkpoint of the whole model, into a folder."""

from parts import FIXED
from tensorflow import keras

keras.callbacks.ModelCheckpoint("best.keras" if FIXED else "best")
