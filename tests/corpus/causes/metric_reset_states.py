"""A metric, reset by the method's older name."""

from parts import FIXED
from tensorflow import keras

metric = keras.metrics.Mean()
if FIXED:
    metric.reset_state()
else:
    metric.reset_states()
