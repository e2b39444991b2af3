"""A loss with the reduction that was Keras 2's default."""

from parts import FIXED
from tensorflow import keras

keras.losses.MeanSquaredError(reduction="sum_over_batch_size" if FIXED else "auto")
