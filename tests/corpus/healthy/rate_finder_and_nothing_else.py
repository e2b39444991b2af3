import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.SGD(1e-6), "mse")
sweep = tf.keras.callbacks.LearningRateScheduler(lambda epoch: 1e-6 * 10 ** (epoch / 5))
history = model.fit(x, y, epochs=45, callbacks=[sweep], verbose=0).history
print("best epoch", np.nanargmin(history["loss"]))
