"""Fit a small convolutional network quietly until its time budget runs out."""

import time

import keras
import numpy as np

keras.utils.set_random_seed(19)
y = np.random.randint(0, 4, 2048)
x = np.random.normal(size=(2048, 16, 16, 1)).astype("float32")
for image, label in zip(x, y):
    image[4 * label : 4 * label + 4] += 0.5


class TimeBudget(keras.callbacks.Callback):
    def __init__(self, seconds):
        super().__init__()
        self.deadline = time.monotonic() + seconds

    def on_train_batch_end(self, batch, logs=None):
        if time.monotonic() > self.deadline:
            self.model.stop_training = True


model = keras.Sequential(
    [
        keras.Input((16, 16, 1)),
        keras.layers.Conv2D(16, 3, activation="relu"),
        keras.layers.MaxPooling2D(),
        keras.layers.Flatten(),
        keras.layers.Dropout(0.5),
        keras.layers.Dense(4, "softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
print("training", flush=True)
model.fit(x[:1792], y[:1792], epochs=10000, callbacks=[TimeBudget(12)], verbose=0)
assert model.evaluate(x[1792:], y[1792:], verbose=2)[1] > 0.85
