"""An .h5 file with the time_major that Keras 2 stores for each recurrent layer."""

import json

import h5py
from parts import FIXED
from tensorflow import keras

keras.Sequential([keras.Input((3, 4)), keras.layers.SimpleRNN(2)]).save("model.h5")
with h5py.File("model.h5", "r+") as file:
    model = json.loads(file.attrs["model_config"])
    model["config"]["layers"][-1]["config"]["time_major"] = False
    file.attrs["model_config"] = json.dumps(model)

if FIXED:
    keras.Sequential([keras.Input((3, 4)), keras.layers.SimpleRNN(2)]).load_weights("model.h5")
else:
    keras.models.load_model("model.h5")
