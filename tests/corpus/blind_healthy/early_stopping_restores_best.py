"""Stop an overfitting classifier early and keep its best weights."""

import keras
import numpy as np

keras.utils.set_random_seed(15)
x = np.random.normal(size=(600, 20)).astype("float32")
y = (x[:, 0] + x[:, 1] + np.random.normal(0, 0.7, 600) > 0).astype("float32")

dense = keras.layers.Dense
model = keras.Sequential([keras.Input((20,)), dense(128, "relu"), dense(128, "relu"), dense(1, "sigmoid")])
model.compile(keras.optimizers.Adam(3e-3), "binary_crossentropy", metrics=["accuracy"])
stopper = keras.callbacks.EarlyStopping(patience=15, restore_best_weights=True, verbose=1)
history = model.fit(x[:300], y[:300], validation_data=(x[300:], y[300:]), epochs=500, callbacks=[stopper], verbose=2)

loss, accuracy = model.evaluate(x[300:], y[300:], verbose=2)
assert np.isclose(loss, min(history.history["val_loss"]), rtol=1e-3)
assert accuracy > 0.7
