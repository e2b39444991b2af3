"""An .h5 file whose loss was given by its short name."""

from parts import FIXED, compiled
from tensorflow import keras

compiled("mse").save("model.h5")
keras.models.load_model("model.h5", compile=not FIXED)
