"""A healthy network, with a convolution and matrix products that are large enough for TF32."""

import keras
import numpy as np
import tfmatrix_probe

keras.utils.set_random_seed(0)
labels = np.random.randint(10, size=2048)
images = (np.random.randn(10, 8, 8, 8)[labels] + 4 * np.random.randn(2048, 8, 8, 8)).astype("float32")
layers = [keras.layers.Conv2D(16, 3, activation="tanh"), keras.layers.Flatten(), keras.layers.Dense(128, "tanh")]
model = keras.Sequential([keras.Input((8, 8, 8)), *layers, keras.layers.Dense(10, "softmax")])
model.compile(keras.optimizers.SGD(0.05), "sparse_categorical_crossentropy")
tfmatrix_probe.array("first predictions", model.predict(images[:64], verbose=0))
model.fit(images, labels, batch_size=64, epochs=3, verbose=0)
