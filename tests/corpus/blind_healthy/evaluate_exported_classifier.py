"""Evaluate a saved nearest-centroid classifier and report recall by class."""

import os
import tempfile

import keras
import numpy as np

keras.utils.set_random_seed(20)
centroids = np.random.normal(0, 2, size=(5, 12)).astype("float32")
y = np.random.randint(0, 4, 800)  # The fifth class does not occur in this split.
x = centroids[y] + np.random.normal(size=(800, 12)).astype("float32")

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "classifier.keras")
    exported = keras.Sequential([keras.Input((12,)), keras.layers.Dense(5, "softmax")])
    exported.set_weights([centroids.T, -0.5 * (centroids**2).sum(1)])
    exported.save(path)
    model = keras.models.load_model(path)

model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
loss, accuracy = model.evaluate(x, y, verbose=2)
predicted = model.predict(x, verbose=0).argmax(1)
for label in range(5):
    members = y == label
    recall = np.mean(predicted[members] == label) if members.any() else float("nan")
    print(f"class {label}: support={members.sum()} recall={recall:.3f}")
assert accuracy > 0.95
