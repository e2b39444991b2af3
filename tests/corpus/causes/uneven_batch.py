"""Sequences of different lengths in one batch."""

import tensorflow as tf
from parts import FIXED

sequences = tf.data.Dataset.range(1, 5).map(tf.range)
list(sequences.padded_batch(2) if FIXED else sequences.batch(2))
