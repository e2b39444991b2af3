"""Times the smallest training step of each kind. It runs inside a cell, for watching.py."""

import time
from typing import Any, Callable

import numpy as np
import tensorflow as tf
import tfmatrix_probe

STEPS = 200
ONES = np.ones((STEPS, 1), "float32")


def report(name: str, run_steps: Callable[[], Any]) -> None:
    seconds = []
    for _ in range(12):
        began = time.perf_counter()
        run_steps()
        seconds.append(time.perf_counter() - began)
    tfmatrix_probe.measure(name + " loop", 1000 * min(seconds) / STEPS)


model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(1,))])
model.compile("sgd", "mse")
report("fit", lambda: model.fit(ONES, ONES, batch_size=1, verbose=0))

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    loss = tf.square(tf.compat.v1.Variable(1.0))
    train = tf.compat.v1.train.GradientDescentOptimizer(1e-4).minimize(loss)
    session.run(tf.compat.v1.global_variables_initializer())
    report("Session.run", lambda: [session.run([train, loss]) for _ in ONES])

if tf.executing_eagerly():
    weight, rows = tf.Variable(1.0), tf.data.Dataset.from_tensor_slices(ONES)

    def step(row: Any) -> Any:
        with tf.GradientTape() as tape:
            value = tf.reduce_sum(row * weight * weight)
        weight.assign_sub(1e-4 * tape.gradient(value, weight))
        return value

    compiled = tf.function(step)
    report("GradientTape over tf.data", lambda: [step(row) for row in rows])
    report("tf.function over tf.data", lambda: [compiled(row) for row in rows])
