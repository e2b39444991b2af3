"""Train a small GAN to draw points on a ring."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(1)
BATCH, LATENT = 128, 8


def mlp(inputs, outputs):
    dense = tf.keras.layers.Dense
    return tf.keras.Sequential([tf.keras.Input((inputs,)), dense(64, "relu"), dense(64, "relu"), dense(outputs)])


generator, discriminator = mlp(LATENT, 2), mlp(2, 1)
g_optimizer = tf.keras.optimizers.Adam(5e-4, beta_1=0.5)
d_optimizer = tf.keras.optimizers.Adam(1e-3, beta_1=0.5)
bce = tf.keras.losses.BinaryCrossentropy(from_logits=True)


@tf.function
def train_step(real):
    with tf.GradientTape() as g_tape, tf.GradientTape() as d_tape:
        on_fake = discriminator(generator(tf.random.normal((BATCH, LATENT))))
        on_real = discriminator(real)
        g_loss = bce(tf.ones_like(on_fake), on_fake)
        d_loss = bce(tf.ones_like(on_real), on_real) + bce(tf.zeros_like(on_fake), on_fake)
    g_vars, d_vars = generator.trainable_variables, discriminator.trainable_variables
    g_optimizer.apply_gradients(zip(g_tape.gradient(g_loss, g_vars), g_vars))
    d_optimizer.apply_gradients(zip(d_tape.gradient(d_loss, d_vars), d_vars))
    return g_loss, d_loss


for step in range(1501):
    angle = np.random.uniform(0, 2 * np.pi, BATCH)
    ring = 3 * np.stack([np.cos(angle), np.sin(angle)], 1) + np.random.normal(0, 0.1, (BATCH, 2))
    g_loss, d_loss = train_step(ring.astype("float32"))
    if step % 250 == 0:
        print(f"step {step}: g_loss={g_loss:.3f} d_loss={d_loss:.3f}")

radius = np.linalg.norm(generator(tf.random.normal((1000, LATENT))), axis=1).mean()
print(f"mean radius {radius:.2f} (target 3)")
assert 2 < radius < 4
