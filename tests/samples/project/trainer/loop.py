"""Trains for ever through a custom op, with its settings in the working folder."""

import itertools

import tensorflow.compat.v1 as tf
import toml

settings = toml.load("settings.toml")
tf.disable_eager_execution()
target = tf.load_op_library("./ops/twice.so").twice(tf.constant(settings["target"] / 2))
weight = tf.Variable(0.0)
loss = tf.square(weight - tf.stop_gradient(target))
train = tf.train.GradientDescentOptimizer(settings["rate"]).minimize(loss)

with tf.Session() as session, open("progress.log", "w", buffering=1) as log:
    session.run(tf.global_variables_initializer())
    assert session.run(target) == settings["target"]
    for step in itertools.count(1):
        log.write("%d %g\n" % (step, session.run([train, loss])[1]))
