"""A SavedModel, given to load_model."""

from parts import FIXED, X, compiled
from tensorflow import keras

model = compiled()
model(X)
if hasattr(keras, "ops"):
    model.export("model")
else:
    model.save("model")
if FIXED:
    keras.layers.TFSMLayer("model", call_endpoint="serving_default")(X)
else:
    keras.models.load_model("model")
