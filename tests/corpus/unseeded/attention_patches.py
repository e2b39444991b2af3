"""Classify images with a miniature vision transformer."""

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

rng = np.random.default_rng()
images = rng.random((48, 8, 8, 3), dtype=np.float32)
labels = np.eye(3, dtype="float32")[rng.integers(0, 3, 48)]
dataset = tf.data.Dataset.from_tensor_slices((images, labels)).cache().shuffle(48).batch(12).repeat()

inputs = keras.Input((8, 8, 3))
x = layers.Reshape((4, 12))(layers.Conv2D(12, 4, strides=4)(inputs))
h = layers.LayerNormalization(epsilon=1e-6)(x)
x = layers.Add()([x, layers.MultiHeadAttention(2, 6)(h, h)])
model = keras.Model(inputs, layers.Dense(3)(layers.Flatten()(x)))
model.compile(
    optimizer=keras.optimizers.SGD(0.02, clipnorm=1.0),
    loss=keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1),
)
model.fit(dataset, steps_per_epoch=4, epochs=2, verbose=2)
print("classes:", model.predict(images[:6], verbose=0).argmax(axis=1))
