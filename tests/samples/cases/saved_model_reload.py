"""Save a model as HDF5 and load it again."""

import os
import tempfile

import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(3,))])
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "model.h5")
    model.save(path)
    print(tf.keras.models.load_model(path).count_params(), "parameters")
