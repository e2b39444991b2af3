"""Class weights for each head of a model with two outputs."""

import numpy as np
import tensorflow as tf

layers = tf.keras.layers
features = layers.Input((6,))
colour = layers.Dense(3, activation="softmax", name="colour")(features)
size = layers.Dense(2, activation="softmax", name="size")(features)
model = tf.keras.Model(features, [colour, size])
model.compile("sgd", "sparse_categorical_crossentropy")

random = np.random.RandomState(0)
model.fit(
    random.rand(64, 6),
    {"colour": random.randint(3, size=64), "size": random.randint(2, size=64)},
    class_weight={"colour": {0: 1.0, 1: 2.0, 2: 3.0}, "size": {0: 1.0, 1: 4.0}},
    verbose=0,
)
