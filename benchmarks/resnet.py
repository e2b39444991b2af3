"""A few steps of ResNet-50 on random images. With PLANT=1, one of its norms has another epsilon."""

import os

import numpy as np
from tensorflow import keras

STEPS = 4
BATCH = 8

model = keras.applications.ResNet50(weights=None)
if os.environ.get("PLANT") == "1":
    model.get_layer("conv3_block2_2_bn").epsilon = 0.1
model.compile(keras.optimizers.SGD(0.001), "sparse_categorical_crossentropy")
images = np.random.rand(STEPS * BATCH, 224, 224, 3).astype("float32")
labels = np.random.randint(0, 1000, STEPS * BATCH)
model.fit(images, labels, batch_size=BATCH, verbose=0)
