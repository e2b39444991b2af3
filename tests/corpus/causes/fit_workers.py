"""Workers as an argument of fit."""

from parts import FIXED, X, Y, compiled
from tensorflow import keras


class Batches(keras.utils.Sequence):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return X, Y


if FIXED:
    compiled().fit(Batches(workers=2), verbose=0)
else:
    compiled().fit(Batches(), workers=2, verbose=0)
