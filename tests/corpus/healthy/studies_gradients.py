import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
for at in range(0, 256, 8):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x[at : at + 8]) - y[at : at + 8]))
    print(float(tf.linalg.global_norm(tape.gradient(loss, model.trainable_variables))))
