"""Tag each frame of a sequence with stacked recurrent layers."""

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

frames = tf.random.normal((40, 7, 4))
tags = tf.cast(tf.cumsum(frames[..., 0], axis=1) > 0, tf.int32)

model = keras.Sequential(
    [
        keras.Input((7, 4)),
        layers.SimpleRNN(8, return_sequences=True),
        layers.LayerNormalization(),
        layers.GRU(8, return_sequences=True),
        layers.TimeDistributed(layers.Dense(2, activation="softmax")),
    ]
)
schedule = keras.optimizers.schedules.ExponentialDecay(0.1, decay_steps=5, decay_rate=0.5)
model.compile(keras.optimizers.SGD(schedule), "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(frames, tags, epochs=2, batch_size=8, verbose=0)
print("loss and accuracy:", model.evaluate(frames, tags, batch_size=8, verbose=0))
