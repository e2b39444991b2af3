"""Resize images to a size that is known only when the graph runs. Keras' pull request 23315 mended this."""

import keras
import tensorflow as tf


@tf.function(input_signature=[tf.TensorSpec([1, None, None, 1])], autograph=False)
def doubled(images):
    shape = tf.shape(images)
    return keras.ops.image.resize(images, (2 * shape[1], 2 * shape[2]))


assert doubled(tf.ones((1, 2, 3, 1))).shape == (1, 4, 6, 1)
