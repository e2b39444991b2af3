"""Fit a residual perceptron with plain gradient descent."""

import os

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


class Swish(layers.Layer):
    def call(self, x):
        gate = tf.sigmoid(x)
        return x * (tf.stop_gradient(gate) if PLANT else gate)


inputs = keras.Input((5,))
stem = layers.Dense(12, activation="tanh", name="stem")(inputs)
h = layers.Dense(20, name="block_in")(stem)
h = Swish(name="block_act")(h)
h = layers.Dense(12, name="block_out")(h)
model = keras.Model(inputs, layers.Dense(2, name="head")(layers.Add(name="block_sum")([stem, h])))
optimizer = keras.optimizers.SGD(0.05)


@tf.function
def train_step(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - tf.sin(x[:, :2])))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    return loss


for step in range(10):
    print(f"step {step}: {train_step(tf.random.normal((16, 5))).numpy():.5f}")
