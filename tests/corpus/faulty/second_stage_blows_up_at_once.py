import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
tf.keras.utils.set_random_seed(0)
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(16, "tanh"), tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.Adam(0.02), "mae")
model.fit(x, y, epochs=20, verbose=0)
model.compile(tf.keras.optimizers.RMSprop(30.0), "mae")
model.fit(x, y, epochs=10, verbose=0)
