"""Times the smallest training step of each kind. It runs inside a cell, for watching.py.

A host's speed drifts by more than the probe costs, so watched and unwatched rounds take turns in one process. The
cost is the median difference between neighbours. In an unwatched round each hook passes its call straight on.
"""

import time
from statistics import median
from typing import Any, Callable

import numpy as np
import tensorflow as tf
import tfmatrix_probe
from tfmatrix_probe.steps import Covered

STEPS = 50
ROUNDS = 160
ONES = np.ones((STEPS, 1), "float32")


def milliseconds_a_step(run_steps: Callable[[], Any]) -> float:
    began = time.perf_counter()
    run_steps()
    return 1000 * (time.perf_counter() - began) / STEPS


def report(name: str, run_steps: Callable[[], Any]) -> None:
    run_steps()  # the first round traces
    unwatched, costs = [], []
    for _ in range(ROUNDS):
        watched = milliseconds_a_step(run_steps)
        with Covered():
            unwatched.append(milliseconds_a_step(run_steps))
        costs.append(watched - unwatched[-1])
    tfmatrix_probe.measure(name + " unwatched", median(unwatched))
    tfmatrix_probe.measure(name + " cost", median(costs))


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
