"""An input layer as Keras 3 stores it."""

from tensorflow import keras

stored = {"batch_shape": [None, 4], "dtype": "float32", "sparse": False, "name": "input_layer"}
keras.layers.deserialize({"module": "keras.layers", "class_name": "InputLayer", "config": stored})
