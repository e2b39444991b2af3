"""A checkpoint of the weights alone, in TensorFlow's format."""

from parts import FIXED
from tensorflow import keras

keras.callbacks.ModelCheckpoint("best.weights.h5" if FIXED else "best.ckpt", save_weights_only=True)
