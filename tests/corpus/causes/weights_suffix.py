"""Weights saved under a name that Keras 2 took."""

from parts import FIXED, compiled

compiled().save_weights("best.weights.h5" if FIXED else "best.h5")
