"""Train a subclassed autoencoder with a gradient tape."""

import os

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


def gelu(x):
    return tf.nn.gelu(x, approximate=PLANT)


class Autoencoder(keras.Model):
    def __init__(self):
        super().__init__()
        self.encode_1 = layers.Dense(16, activation=gelu, name="encode_1")
        self.encode_2 = layers.Dense(4, name="encode_2")
        self.decode_1 = layers.Dense(16, activation="gelu", name="decode_1")
        self.decode_2 = layers.Dense(12, name="decode_2")

    def call(self, x):
        return self.decode_2(self.decode_1(self.encode_2(self.encode_1(x))))


model = Autoencoder()
optimizer = keras.optimizers.RMSprop(2e-3)
for batch in tf.data.Dataset.from_tensor_slices(tf.random.normal((80, 12), stddev=2)).shuffle(80).batch(10):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(batch) - batch) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    print("loss", loss.numpy())
