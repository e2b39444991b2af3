"""Train in float16 with dynamic loss scaling, starting from a generous scale."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(2)
tf.keras.mixed_precision.set_global_policy("mixed_float16")
x = np.random.normal(size=(1024, 16)).astype("float32")
y = (x @ np.random.normal(size=(16, 4))).argmax(1)

model = tf.keras.Sequential(
    [tf.keras.Input((16,)), tf.keras.layers.Dense(32, "relu"), tf.keras.layers.Dense(4, dtype="float32")]
)
optimizer = tf.keras.mixed_precision.LossScaleOptimizer(tf.keras.optimizers.Adam(0.01), initial_scale=2.0**26)
loss_fn = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@tf.function
def train_step(features, labels):
    with tf.GradientTape() as tape:
        loss = loss_fn(labels, model(features, training=True))
        scaled = optimizer.get_scaled_loss(loss)
    gradients = optimizer.get_unscaled_gradients(tape.gradient(scaled, model.trainable_variables))
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    return loss, tf.linalg.global_norm(gradients)


dataset = tf.data.Dataset.from_tensor_slices((x, y)).batch(64).repeat(12)
for step, batch in enumerate(dataset):
    loss, norm = train_step(*batch)
    if step < 10 or step % 40 == 0:
        print(f"step {step}: loss={loss:.4f} grad_norm={norm:.3f} scale={optimizer.loss_scale:.0f}")

accuracy = np.mean(model.predict(x, verbose=0).argmax(1) == y)
print(f"accuracy {accuracy:.3f}")
assert accuracy > 0.9
