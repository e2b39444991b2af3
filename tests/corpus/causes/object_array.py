"""Numbers in an array of objects, as a mixed table gives them."""

import tensorflow as tf
from parts import FIXED, X

values = X.astype(object)
tf.convert_to_tensor(values.astype("float32") if FIXED else values)
