import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.BatchNormalization(), tf.keras.layers.Dense(1)])
optimizer = tf.keras.optimizers.SGD(0.05)
for number in range(30):
    rows = x * np.nan if number == 10 else x
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(rows, training=True) - y))
    gradients = tape.gradient(loss, model.trainable_variables)
    if np.isfinite(loss):
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
