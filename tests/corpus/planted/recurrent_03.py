"""Tag frames with stacked simple recurrent layers in a custom loop."""

import os

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

PLANT = os.environ.get("PLANT") == "1"


def tanh(x):
    if PLANT:
        return tf.clip_by_value(x * (27 + x * x) / (27 + 9 * x * x), -1.0, 1.0)
    return tf.tanh(x)


class Tagger(keras.Model):
    def __init__(self):
        super().__init__()
        self.rnn_1 = layers.SimpleRNN(8, activation=tanh, return_sequences=True, name="rnn_1")
        self.rnn_2 = layers.SimpleRNN(8, return_sequences=True, name="rnn_2")
        self.norm = layers.LayerNormalization(name="norm")
        self.tags = layers.Dense(3, name="tags")

    def call(self, x):
        return self.tags(self.norm(self.rnn_2(self.rnn_1(x))))


model = Tagger()
optimizer = keras.optimizers.SGD(0.05, momentum=0.8)
loss_fn = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
for step in range(6):
    frames = tf.random.normal((8, 5, 3))
    with tf.GradientTape() as tape:
        loss = loss_fn(tf.argmax(frames, axis=-1), model(frames))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    print(f"step {step}: loss {float(loss):.4f}")
