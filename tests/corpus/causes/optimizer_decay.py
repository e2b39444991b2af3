"""A decay of the learning rate, as an argument of the optimizer."""

from parts import FIXED
from tensorflow import keras

if FIXED:
    keras.optimizers.SGD(keras.optimizers.schedules.InverseTimeDecay(0.1, 1, 1e-4))
else:
    keras.optimizers.SGD(0.1, decay=1e-4)
