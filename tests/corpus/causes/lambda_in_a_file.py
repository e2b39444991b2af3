"""A saved model that holds a Python lambda."""

from parts import FIXED, model_of
from tensorflow import keras

model_of(keras.layers.Lambda(lambda x: x * 2, output_shape=(4,))).save("model.keras")
keras.models.load_model("model.keras", safe_mode=not FIXED)
