"""Run a custom training loop under MirroredStrategy on two logical CPUs."""

import numpy as np
import tensorflow as tf

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
tf.keras.utils.set_random_seed(4)
GLOBAL_BATCH = 64
x = np.random.normal(size=(1024, 12)).astype("float32")
y = (x[:, :1] * x[:, 1:2] > 0).astype("float32")

strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
with strategy.scope():
    model = tf.keras.Sequential([tf.keras.Input((12,)), tf.keras.layers.Dense(32, "relu"), tf.keras.layers.Dense(1)])
    optimizer = tf.keras.optimizers.Adam(0.01)


def replica_step(features, labels):
    with tf.GradientTape() as tape:
        losses = tf.nn.sigmoid_cross_entropy_with_logits(labels, model(features, training=True))
        loss = tf.nn.compute_average_loss(losses, global_batch_size=GLOBAL_BATCH)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    return loss


@tf.function
def distributed_step(batch):
    return strategy.reduce("SUM", strategy.run(replica_step, args=batch), axis=None)


dataset = strategy.experimental_distribute_dataset(tf.data.Dataset.from_tensor_slices((x, y)).batch(GLOBAL_BATCH))
for epoch in range(10):
    loss = np.mean([distributed_step(batch) for batch in dataset])
    print(f"epoch {epoch}: loss={loss:.4f}")
assert loss < 0.3
