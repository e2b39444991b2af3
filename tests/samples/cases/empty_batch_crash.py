"""Layer normalisation of a batch from which a filter removed every row."""

import tensorflow as tf

rows = tf.boolean_mask(tf.ones((5, 12)), [False] * 5)
print(tf.keras.layers.LayerNormalization()(rows).shape)
