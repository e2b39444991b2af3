import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1, "sigmoid")])
model.compile(tf.keras.optimizers.SGD(0.1), "binary_crossentropy")
model.fit(x, 1.0 + (y > 0), epochs=10, verbose=0)
