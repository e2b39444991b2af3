"""A name that is missing from Keras, which is no fault of TensorFlow's."""

import keras

keras.backend.Variable([1.0])
