"""Regress a property of a set with a hand-written attention pooling layer."""

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers


class AttentionPooling(layers.Layer):
    def build(self, shape):
        self.query = self.add_weight(name="query", shape=(shape[-1], 1), initializer="glorot_uniform")

    def call(self, x):
        return tf.reduce_sum(tf.nn.softmax(tf.matmul(x, self.query), axis=1) * x, axis=1)


def main():
    sets = np.random.uniform(-1, 1, (64, 6, 3)).astype("float32")
    largest = sets[..., :1].max(axis=1)
    model = keras.Sequential(
        [
            keras.Input((6, 3)),
            layers.GaussianNoise(0.05),
            layers.Dense(12, activation="selu"),
            AttentionPooling(),
            layers.Dense(1),
        ]
    )
    model.compile(optimizer=keras.optimizers.Adam(0.01, amsgrad=True), loss="mae")
    stop = keras.callbacks.EarlyStopping(patience=3)
    history = model.fit(sets, largest, batch_size=16, epochs=3, validation_split=0.25, callbacks=[stop], verbose=0)
    print("best validation loss:", min(history.history["val_loss"]))


if __name__ == "__main__":
    main()
