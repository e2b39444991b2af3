"""A word's number beyond the embedding's table."""

import numpy as np
from parts import FIXED
from tensorflow import keras

keras.layers.Embedding(11 if FIXED else 10, 2)(np.array([[1, 10]]))
