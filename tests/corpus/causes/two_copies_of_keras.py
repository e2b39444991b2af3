"""An optimizer of the public Keras, for a model of TensorFlow's private copy."""

from parts import FIXED
from tensorflow import keras
from tensorflow.python.keras import models

model = keras.Sequential() if FIXED else models.Sequential()
model.compile(keras.optimizers.Adam(), "mse")
