"""Classes straight from a Sequential model."""

from parts import FIXED, X, compiled

model = compiled(outputs=3)
print(model.predict(X).argmax(axis=-1) if FIXED else model.predict_classes(X))
