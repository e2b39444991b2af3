"""A SavedModel, written as Keras 2 wrote it."""

from parts import FIXED, X, compiled

model = compiled()
model(X)
if FIXED:
    model.save("model.keras")
    model.export("model")
else:
    model.save("model")
