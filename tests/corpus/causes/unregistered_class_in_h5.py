"""An .h5 file with a layer of the script's own."""

from parts import FIXED, model_of
from tensorflow import keras


class Twice(keras.layers.Layer):
    def call(self, x):
        return x * 2


model_of(Twice()).save("model.h5")
keras.models.load_model("model.h5", custom_objects={"Twice": Twice} if FIXED else None)
