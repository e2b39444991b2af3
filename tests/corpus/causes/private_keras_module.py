"""A layer from the module that once defined it."""

from parts import FIXED

if FIXED:
    from keras.layers import Dense
else:
    from keras.layers.core import Dense

Dense(1)
