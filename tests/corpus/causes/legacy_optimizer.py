"""An optimizer of the kind before TensorFlow 2.11."""

from parts import FIXED
from tensorflow import keras

optimizers = keras.optimizers if FIXED else keras.optimizers.legacy
optimizers.Adam()
