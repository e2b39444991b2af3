"""Search learning rates, discarding any trial whose loss stops being finite."""

import keras
import numpy as np

keras.utils.set_random_seed(14)
x = np.random.normal(size=(1000, 8)).astype("float32")
y = x @ np.random.normal(size=(8, 1)) + np.random.normal(0, 0.1, (1000, 1))

scores = {}
for rate in (1e-4, 1e-3, 1e-2, 5e-2, 5.0):
    keras.backend.clear_session()
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(16, "relu"), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(rate), "mse")
    history = model.fit(x, y, epochs=5, validation_split=0.2, callbacks=[keras.callbacks.TerminateOnNaN()], verbose=0)
    score = history.history["val_loss"][-1]
    print(f"rate {rate}: val_loss={score:.4f}" + ("" if np.isfinite(score) else " (discarded)"))
    if np.isfinite(score):
        scores[rate] = score

best = min(scores, key=scores.get)
print(f"best rate {best} with val_loss {scores[best]:.4f}")
assert scores[best] < 0.3
