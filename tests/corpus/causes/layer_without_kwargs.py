"""A layer whose constructor takes none of the settings that Keras stores."""

from parts import FIXED
from tensorflow import keras


class Narrow(keras.layers.Layer):
    def __init__(self):
        super().__init__()

    def get_config(self):
        return {"name": self.name, "trainable": self.trainable}


class Open(Narrow):
    def __init__(self, **kwargs):
        keras.layers.Layer.__init__(self, **kwargs)


kind = Open if FIXED else Narrow
kind.from_config(kind().get_config())
