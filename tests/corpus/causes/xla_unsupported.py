"""An operation on strings under XLA."""

import tensorflow as tf
from parts import FIXED


@tf.function(jit_compile=not FIXED)
def through_text(x):
    return tf.strings.to_number(tf.strings.as_string(x))


through_text(tf.ones(2))
