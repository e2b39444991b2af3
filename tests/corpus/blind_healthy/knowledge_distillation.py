"""Distil a wide teacher into a narrow student with a custom train_step."""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(13)
x = np.random.normal(size=(2048, 10)).astype("float32")
y = (x @ np.random.normal(size=(10, 4))).argmax(1)


def network(width):
    return keras.Sequential([keras.Input((10,)), keras.layers.Dense(width, "relu"), keras.layers.Dense(4)])


class Distiller(keras.Model):
    def __init__(self, teacher, student, temperature=3.0):
        super().__init__()
        self.teacher, self.student, self.temperature = teacher, student, temperature
        self.divergence = keras.metrics.Mean(name="divergence")

    def call(self, features):
        return self.student(features)

    def train_step(self, features):
        targets = tf.nn.softmax(self.teacher(features, training=False) / self.temperature)
        with tf.GradientTape() as tape:
            guesses = tf.nn.softmax(self.student(features, training=True) / self.temperature)
            loss = keras.losses.KLDivergence()(targets, guesses) * self.temperature**2
        variables = self.student.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        self.divergence.update_state(loss)
        return {"divergence": self.divergence.result()}


teacher, student = network(128), network(12)
teacher.compile(keras.optimizers.Adam(0.01), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
teacher.fit(x, y, epochs=4, verbose=2)
teacher.trainable = False

distiller = Distiller(teacher, student)
distiller.compile(optimizer=keras.optimizers.Adam(0.01))
distiller.fit(x, epochs=6, verbose=2)
accuracy = np.mean(student.predict(x, verbose=0).argmax(1) == y)
print(f"student accuracy {accuracy:.3f}")
assert accuracy > 0.9
