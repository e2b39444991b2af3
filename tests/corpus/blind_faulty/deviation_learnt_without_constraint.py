"""Fit a normal distribution by maximum likelihood."""

import numpy as np
import tensorflow as tf

samples = tf.constant(np.random.RandomState(0).normal(0.2, 0.01, 500), tf.float32)
mu = tf.Variable(0.0)
sigma = tf.Variable(1.0)

for step in range(60):
    with tf.GradientTape() as tape:
        nll = tf.reduce_mean(tf.math.log(sigma) + 0.5 * ((samples - mu) / sigma) ** 2)
    d_mu, d_sigma = tape.gradient(nll, [mu, sigma])
    mu.assign_sub(0.02 * d_mu)
    sigma.assign_sub(0.02 * d_sigma)
    print(f"step {step} nll={nll.numpy():.4f}")
print("mu", mu.numpy(), "sigma", sigma.numpy())
