"""Arithmetic through Keras's backend module."""

import keras
import tensorflow as tf
from parts import FIXED, X

arithmetic = keras.ops if FIXED else keras.backend
arithmetic.mean(tf.constant(X))
