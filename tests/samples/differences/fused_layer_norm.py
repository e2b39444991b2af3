# Inference through a small encoder block whose LayerNormalization has its own epsilon.
import numpy as np
from tensorflow import keras

rng = np.random.RandomState(0)
model = keras.Sequential(
    [
        keras.Input((10, 16)),
        keras.layers.Dense(32, name="project"),
        keras.layers.LayerNormalization(epsilon=0.1, name="norm"),
        keras.layers.GlobalAveragePooling1D(name="pool"),
        keras.layers.Dense(3, name="head"),
    ]
)
model.set_weights(
    [rng.randn(*w.shape).astype("float32") * 0.1 + (w.ndim == 1 and w.mean()) for w in model.get_weights()]
)
x = rng.randn(4, 10, 16).astype("float32")
print("predict", np.round(model.predict(x, verbose=0)[0], 4))
print("call   ", np.round(model(x).numpy()[0], 4))
