"""An input's shape without its tuple."""

from parts import FIXED
from tensorflow import keras

keras.Input(shape=(4,) if FIXED else 4)
