"""The learning rate, read under its short name."""

from parts import FIXED
from tensorflow import keras

optimizer = keras.optimizers.Adam()
print(optimizer.learning_rate if FIXED else optimizer.lr)
